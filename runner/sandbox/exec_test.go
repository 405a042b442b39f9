package sandbox_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/runner/sandbox"
)

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func TestExecRunsWhatItIsGiven(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{})
		succeed(t, box, `mkdir -p sub/bin; echo plain >plain; printf '#!/bin/sh\necho own\n' >sub/bin/tool; chmod +x sub/bin/tool`)

		for name, c := range map[string]struct {
			cmd    sandbox.Command
			code   int
			output string
		}{
			"status":               {sandbox.Command{Args: sh("echo out; exit 3")}, 3, "out\n"},
			"signal":               {sandbox.Command{Args: sh("kill -TERM $$")}, 143, ""},
			"arguments are bytes":  {sandbox.Command{Args: []string{"echo", "$HOME \xff *"}}, 0, "$HOME \xff *\n"},
			"default folder":       {sandbox.Command{Args: sh("pwd")}, 0, "/workspace\n"},
			"relative folder":      {sandbox.Command{Args: sh("pwd"), Dir: "sub"}, 0, "/workspace/sub\n"},
			"last variable wins":   {sandbox.Command{Args: sh("echo $PAGER"), Env: []string{"PAGER=a", "PAGER=b"}}, 0, "b\n"},
			"own PATH":             {sandbox.Command{Args: []string{"tool"}, Env: []string{"PATH=/workspace/sub/bin"}}, 0, "own\n"},
			"no input":             {sandbox.Command{Args: sh("cat; echo ended")}, 0, "ended\n"},
			"input":                {sandbox.Command{Args: sh("cat"), Stdin: strings.NewReader("in")}, 0, "in"},
			"input left unread":    {sandbox.Command{Args: sh("true"), Stdin: noise(1 << 40)}, 0, ""},
			"SIGPIPE has its way":  {sandbox.Command{Args: sh("yes | head -n 1")}, 0, "y\n"},
			"missing program":      {sandbox.Command{Args: []string{"absent"}}, 127, "absent: no such file or directory\n"},
			"not a program":        {sandbox.Command{Args: []string{"./plain"}}, 126, "./plain: permission denied\n"},
			"missing folder":       {sandbox.Command{Args: sh("true"), Dir: "gone"}, 126, "cannot enter gone: no such file or directory\n"},
			"overlong environment": {sandbox.Command{Args: sh("true"), Env: []string{"A=" + strings.Repeat("a", 3<<20)}}, 126, "sh: argument list too long\n"},
		} {
			output, exit := run(t, box, c.cmd)
			assert.Equal(t, sandbox.Exit{Code: c.code}, exit, name)
			assert.Equal(t, c.output, output, name)
		}

		_, err := box.Exec(t.Context(), sandbox.Command{})
		require.ErrorContains(t, err, "the command is empty")
		_, err = box.Exec(t.Context(), sandbox.Command{Args: sh(strings.Repeat("a", 5<<20))})
		require.ErrorContains(t, err, "over 4 MiB")
		assert.Equal(t, "alive", succeed(t, box, "echo alive"))
	})
}

func TestExecStreams(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{})
		const alternate = "for i in $(seq 200); do echo o; echo e >&2; done"

		t.Run("both outputs in order", func(t *testing.T) {
			output, _ := run(t, box, sandbox.Command{Args: sh(alternate)})
			assert.Equal(t, strings.Repeat("o\ne\n", 200), output)
		})
		t.Run("or apart", func(t *testing.T) {
			var stderr bytes.Buffer
			stdout, _ := run(t, box, sandbox.Command{Args: sh(alternate), Stderr: &stderr})
			assert.Equal(t, strings.Repeat("o\n", 200), stdout)
			assert.Equal(t, strings.Repeat("e\n", 200), stderr.String())
		})
		t.Run("while the command runs", func(t *testing.T) {
			stdin, answer := io.Pipe()
			exit, err := box.Exec(t.Context(), sandbox.Command{
				Args: sh("echo asking; read code; exit $code"), Stdin: stdin, Timeout: time.Minute,
				Stdout: onOutput(func() { _, _ = io.WriteString(answer, "7\n") }),
			})
			require.NoError(t, err)
			assert.Equal(t, 7, exit.Code)
			require.NoError(t, answer.Close())
		})
		t.Run("both ways, past any window", func(t *testing.T) {
			sent, received := sha256.New(), sha256.New()
			_, err := box.Exec(t.Context(), sandbox.Command{Args: []string{"cat"}, Stdin: io.TeeReader(noise(32<<20), sent), Stdout: received})
			require.NoError(t, err)
			assert.Equal(t, sent.Sum(nil), received.Sum(nil))
		})
		t.Run("many at once", func(t *testing.T) {
			var group errgroup.Group
			outputs := make([]bytes.Buffer, 100)
			for i := range outputs {
				group.Go(func() error {
					_, err := box.Exec(t.Context(), sandbox.Command{Args: []string{"cat"}, Stdin: strings.NewReader(fmt.Sprint(i)), Stdout: &outputs[i]})
					return err
				})
			}
			require.NoError(t, group.Wait())
			for i := range outputs {
				assert.Equal(t, fmt.Sprint(i), outputs[i].String())
			}
		})

		broken := errors.New("broken")
		t.Run("a failing writer stops the command", func(t *testing.T) {
			_, err := box.Exec(t.Context(), sandbox.Command{Args: sh("echo $$ >pid; yes"), Stdout: writerFunc(func([]byte) (int, error) { return 0, broken })})
			require.ErrorIs(t, err, broken)
			awaitGone(t, box, "pid")
		})
		t.Run("failing input never looks complete", func(t *testing.T) {
			_, err := box.Exec(t.Context(), sandbox.Command{Args: sh("cat && touch complete"), Stdin: io.MultiReader(noise(100), iotest.ErrReader(broken))})
			require.ErrorIs(t, err, broken)
			succeed(t, box, "test ! -e complete")
		})
	})
}

func TestExecManagesProcesses(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{})

		t.Run("a background process lives on and can still print", func(t *testing.T) {
			output := succeed(t, box, "mkfifo go done; (read x <go; seq 100000 && echo survived >done) & seq 30000")
			assert.Len(t, strings.Fields(output), 30000)
			assert.Equal(t, "survived", succeed(t, box, "echo >go; cat done"))
		})
		t.Run("even one that never stops printing", func(t *testing.T) {
			exit, err := box.Exec(t.Context(), sandbox.Command{Args: sh("yes & echo $! >printer"), Timeout: time.Minute})
			require.NoError(t, err)
			assert.Zero(t, exit)
			succeed(t, box, "kill $(cat printer)")
		})
		t.Run("orphans are reaped", func(t *testing.T) {
			succeed(t, box, "for i in $(seq 20); do (sleep 0.05 & echo $! >>orphans); done")
			awaitGone(t, box, "orphans")
		})
		t.Run("cancelling kills the whole group, with its input blocked", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			_, err := box.Exec(ctx, sandbox.Command{
				Args:  sh("trap '' TERM; sleep 600 & echo $$ $! >cancelled; echo started; wait"),
				Stdin: noise(1 << 40), Stdout: onOutput(cancel),
			})
			require.ErrorIs(t, err, context.Canceled)
			awaitGone(t, box, "cancelled")
		})
		t.Run("so does a timeout, which keeps the output", func(t *testing.T) {
			output, exit := run(t, box, sandbox.Command{Args: sh("timeout 600 sh -c 'echo $$ >late; echo started; exec sleep 600'; true"), Timeout: 2 * time.Second})
			assert.Equal(t, "started\n", output)
			assert.Equal(t, sandbox.LimitTime, exit.Limit)
			assert.Equal(t, "was killed: its time limit of 2s", exit.String())
			awaitGone(t, box, "late")
		})
		t.Run("careless scripts do not harm the guest", func(t *testing.T) {
			run(t, box, sandbox.Command{Args: sh("echo log >/proc/1/fd/1; kill 1; kill -INT 1; kill -QUIT 1; kill -9 1; kill 0")})
			assert.Equal(t, "alive", succeed(t, box, "echo alive"))
		})
	})
}
