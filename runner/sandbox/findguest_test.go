package sandbox_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestFindGuest(t *testing.T) {
	t.Parallel()
	dir, built := t.TempDir(), filepath.Join(testenv.Guest(t), "devboxes-guest")
	plain := filepath.Join(dir, "devboxes-guest")
	named := plain + "-linux-" + runtime.GOARCH
	refused := func(arch, want string) {
		t.Helper()
		_, err := sandbox.FindGuestIn(dir, arch)
		assert.ErrorContains(t, err, want)
	}

	refused(runtime.GOARCH, "go build -o "+named)
	refused("s390x", `not on "s390x"`)
	if runtime.GOOS == "linux" {
		require.NoError(t, os.Symlink("/usr/bin/git", plain))
		refused(runtime.GOARCH, "devboxes-guest: not statically linked")
		require.NoError(t, os.Remove(plain))
	}

	for _, best := range []string{plain, named} {
		require.NoError(t, os.Symlink(built, best))
		found, err := sandbox.FindGuestIn(dir, runtime.GOARCH)
		require.NoError(t, err)
		assert.Equal(t, best, found)
	}
	refused(map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH], "built for another processor")

	self, err := os.Executable()
	require.NoError(t, err)
	self, err = filepath.EvalSymlinks(self)
	require.NoError(t, err)
	_, err = sandbox.FindGuest(runtime.GOARCH)
	assert.ErrorContains(t, err, filepath.Dir(self)+" has no devboxes-guest")
}
