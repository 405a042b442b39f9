package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestFiles(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{})
		write := func(path, content string) error { return box.WriteFile(t.Context(), path, strings.NewReader(content)) }

		t.Run("round trip", func(t *testing.T) {
			for _, size := range []int64{0, 1, 64<<10 + 1, 5 << 20} {
				want, err := io.ReadAll(noise(size))
				require.NoError(t, err)
				require.NoError(t, box.WriteFile(t.Context(), "new/parents/\xff file", bytes.NewReader(want)))
				got, err := box.ReadFile(t.Context(), "/workspace/new/parents/\xff file", size)
				require.NoError(t, err)
				assert.True(t, bytes.Equal(want, got), "%d bytes", size)
			}
		})
		t.Run("modes and links are kept", func(t *testing.T) {
			succeed(t, box, "touch script; chmod 750 script; ln -s script link; ln -s unborn dangling")
			require.NoError(t, write("link", "one "))
			require.NoError(t, write("dangling", "two"))
			assert.Equal(t, "750\n644\none two", succeed(t, box, "test -L link; test -L dangling; stat -c %a script unborn; cat script unborn"))
		})
		t.Run("refused reads", func(t *testing.T) {
			succeed(t, box, "mkfifo fifo; printf 12345 >five; touch private; chmod 0 private")
			for path, want := range map[string]error{
				"absent": fs.ErrNotExist, "private": fs.ErrPermission, "five": sandbox.ErrTooLarge,
				"/proc/self/status": sandbox.ErrTooLarge, // gives its size as 0
			} {
				_, err := box.ReadFile(t.Context(), path, 4)
				require.ErrorIs(t, err, want, path)
			}
			for path, want := range map[string]string{
				"fifo": "read fifo: not a regular file", "/dev/zero": "read /dev/zero: not a regular file",
				"/tmp": "read /tmp: is a directory", "five": "read five: file is too large: the limit is 4 B",
			} {
				_, err := box.ReadFile(t.Context(), path, 4)
				assert.EqualError(t, err, want)
			}
		})
		t.Run("refused writes", func(t *testing.T) {
			succeed(t, box, "mkfifo pipe; touch file; ln -s loop loop")
			for path, want := range map[string]string{
				"pipe": "not a regular file", "/dev/null": "not a regular file", "/tmp": "is a directory", "dir/": "is a directory",
				"file/under": "not a directory", "loop": "too many levels of symbolic links",
			} {
				assert.EqualError(t, box.WriteFile(t.Context(), path, noise(4<<20)), "write "+path+": "+want)
			}
		})
		t.Run("a write that fails loses nothing", func(t *testing.T) {
			require.NoError(t, write("safe/file", "before"))
			broken := errors.New("broken")
			require.ErrorIs(t, box.WriteFile(t.Context(), "safe/file", io.MultiReader(noise(2<<20), iotest.ErrReader(broken))), broken)

			ctx, cancel := context.WithCancel(t.Context())
			require.ErrorIs(t, box.WriteFile(ctx, "safe/file", io.TeeReader(noise(1<<40), onOutput(cancel))), context.Canceled)
			assert.Equal(t, "file\nbefore", succeed(t, box, "ls -A safe; cat safe/file"))
		})
	})
}
