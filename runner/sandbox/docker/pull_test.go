package docker_test

import (
	"context"
	"net/http"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestPullsAMissingImageOnce(t *testing.T) {
	t.Parallel()
	var heard []string
	spec := sandbox.Spec{Image: testenv.Registry{}.Serve(t), Progress: func(line string) { heard = append(heard, line) }}

	assert.Contains(t, succeed(t, open(t, newDriver(t), spec), "git version"), "git version")
	require.NotEmpty(t, heard)
	assert.Equal(t, "Pulling "+spec.Image, heard[0])
	assert.Contains(t, heard[len(heard)-1], "Pulled "+spec.Image)

	heard = nil
	open(t, newDriver(t), spec)
	assert.Empty(t, heard)
}

func TestPullOfAnUnknownTag(t *testing.T) {
	t.Parallel()
	name := testenv.Registry{}.Serve(t) + "-typo"
	assert.Regexp(t, "cannot pull the image "+name+": .*(manifest unknown|not found).*check its name", refuse(t, name))
}

func TestPullThatFailsInItsProgressStream(t *testing.T) {
	t.Parallel()
	name := testenv.Registry{Layer: func(w http.ResponseWriter, _ *http.Request, layer []byte) {
		_, _ = w.Write(make([]byte, len(layer)))
	}}.Serve(t)
	assert.Regexp(t, "cannot pull the image "+name+": .*digest", refuse(t, name))
}

func TestStalledPullEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	name := testenv.Registry{Layer: func(http.ResponseWriter, *http.Request, []byte) {
		cancel()
		<-t.Context().Done()
	}}.Serve(t)
	_, err := sandbox.Open(ctx, newDriver(t), sandbox.Spec{Image: name})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestGuestFollowsTheImagesProcessor(t *testing.T) {
	t.Parallel()
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	assert.ErrorContains(t, refuse(t, testenv.Registry{Arch: other}.Serve(t)), "has no devboxes-guest for linux/"+other)
}
