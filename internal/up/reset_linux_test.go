package up_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// typing returns a terminal at which text has been typed.
func typing(t *testing.T, text string) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { terminal.Close() })
	_, err = keyboard.WriteString(text)
	require.NoError(t, err)
	return terminal
}

func TestResetAsksAtATerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	mirror := filepath.Join(m.home, "up", "runner", "mirror")
	require.NoError(t, os.MkdirAll(mirror, 0o700))
	for _, answer := range []string{"\n", "n\n", "\x04"} {
		m.stdin = typing(t, answer)
		assert.Regexp(t, `^Delete every .* \[y/N\] .*nothing was deleted`, m.fails("up", "--reset", "--no-runner", "--listen", "0"))
		assert.DirExists(t, mirror)
	}
	m.stdin = typing(t, " Yes\n")
	m.up("--reset", "--no-runner")
	assert.NoDirExists(t, mirror)
}
