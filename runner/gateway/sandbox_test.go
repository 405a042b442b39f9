package gateway_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/gateway"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// box is a real sandbox behind a rig, with the host's programs and the placeholder in $KEY.
type box struct {
	*sandbox.Sandbox
	t       testing.TB
	printed bytes.Buffer
}

// withPublicRoot has a sandbox trust the test's servers as it would a public site.
type withPublicRoot struct{ *gateway.Gateway }

func (n withPublicRoot) Authority() []byte {
	return append(n.Gateway.Authority(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: publicRoot.Raw})...)
}

// sandbox skips the test unless it has the programs.
func (r *rig) sandbox(programs ...string) *box {
	r.t.Helper()
	opened, err := sandbox.Open(r.t.Context(), testenv.Bubblewrap(r.t), sandbox.Spec{Network: withPublicRoot{r.Gateway}})
	testenv.Require(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, opened.Close()) })
	b := &box{Sandbox: opened, t: r.t}
	for _, program := range programs {
		if b.stream("command -v "+program, io.Discard) != 0 {
			testenv.Require(r.t, fmt.Errorf("%s under /usr is %w", program, testenv.ErrMissing))
		}
	}
	return b
}

func (b *box) write(files map[string]string) {
	for path, content := range files {
		require.NoError(b.t, b.WriteFile(b.t.Context(), path, strings.NewReader(content)))
	}
}

// stream returns a script's exit status.
func (b *box) stream(script string, output io.Writer) int {
	b.t.Helper()
	exit, err := b.Exec(b.t.Context(), sandbox.Command{
		Args: []string{"sh", "-ec", script}, Env: []string{"KEY=" + placeholder}, Stdout: io.MultiWriter(output, &b.printed), Timeout: 3 * time.Minute,
	})
	require.NoError(b.t, err)
	return exit.Code
}

func (b *box) succeed(script string) string {
	b.t.Helper()
	var output strings.Builder
	require.Zero(b.t, b.stream(script, &output), "%s\n%s", script, &output)
	return strings.TrimSpace(output.String())
}

func (b *box) fail(script string) string {
	b.t.Helper()
	var output strings.Builder
	require.NotZero(b.t, b.stream(script, &output), "%s\n%s", script, &output)
	return output.String()
}

// assertNeverHeld searches all that the sandbox has printed, its variables and its files. It does
// so from outside, since the search would otherwise carry the value in.
func (b *box) assertNeverHeld(value string) {
	b.t.Helper()
	assert.NotContains(b.t, strings.ToLower(b.succeed("env")), "_proxy=")
	require.Zero(b.t, b.stream(`find /workspace /tmp "$HOME" -type f -exec cat {} +`, io.Discard))
	for text, want := range map[string]bool{placeholder: true, value: false} {
		found, err := mask.New(text).Contains(bytes.NewReader(b.printed.Bytes()))
		require.NoError(b.t, err)
		assert.Equal(b.t, want, found, text)
	}
}
