package bubblewrap_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/bubblewrap"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func run(t testing.TB, box *sandbox.Sandbox, script string) (string, sandbox.Exit) {
	t.Helper()
	var output bytes.Buffer
	exit, err := box.Exec(t.Context(), sandbox.Command{Args: []string{"sh", "-c", script}, Stdout: &output, Timeout: time.Minute})
	require.NoError(t, err)
	return strings.TrimSpace(output.String()), exit
}

func TestShowsProgramsAndNothingPrivate(t *testing.T) {
	t.Parallel()
	box := testenv.Sandbox(t)

	present, _ := run(t, box, "ls -d /root /home /var /run /etc/shadow /etc/ssh /etc/ssl/private /etc/gitconfig /etc/machine-id /usr/local/etc/* 2>/dev/null")
	assert.Empty(t, present)
	writable, _ := run(t, box, `for dir in / /usr /usr/bin /etc /.devboxes /workspace /tmp "$HOME"; do test -w $dir && echo $dir; done`)
	assert.Equal(t, []string{"/workspace", "/tmp", "/.devboxes/home"}, strings.Fields(writable))
	identity, _ := run(t, box, "id -un; uname -n")
	assert.Equal(t, "sandbox\nsandbox", identity)
}

func TestCloseRemovesEverythingAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	testenv.Bubblewrap(t) // skips where it is missing
	data, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	require.NoError(t, os.Mkdir(outside, 0o500))
	driver, err := bubblewrap.New(bubblewrap.Config{Owner: "../a runner", DataDir: data, GuestDir: testenv.Guest(t)})
	require.NoError(t, err)
	box, err := sandbox.Open(t.Context(), driver, sandbox.Spec{Image: "ignored"})
	require.NoError(t, err)
	_, exit := run(t, box, "mkdir -p a/b && ln -s "+outside+" a/b/link && chmod 0 a/b a /workspace")
	require.Zero(t, exit)

	sandboxes, _ := filepath.Glob(filepath.Join(data, "*", "*"))
	require.Len(t, sandboxes, 1)
	cgroups, _ := os.ReadFile(filepath.Join(sandboxes[0], "cgroups"))
	require.NoError(t, box.Close())

	for _, dir := range append(strings.Fields(string(cgroups)), sandboxes[0]) {
		assert.NoDirExists(t, dir)
	}
	info, err := os.Stat(outside)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o500), info.Mode().Perm())
}

func TestLimitsWithNoCgroup(t *testing.T) {
	t.Parallel()
	driver := testenv.Bubblewrap(t)
	driver.(*bubblewrap.Driver).ForgoCgroups()
	box, err := sandbox.Open(t.Context(), driver, sandbox.Spec{Limits: sandbox.Limits{Memory: 64 << 20, CPUs: 0.5, Processes: 64}})
	require.NoError(t, err)
	defer box.Close()

	_, exit := run(t, box, `exec awk 'BEGIN { s = "x"; for (i = 0; i < 28; i++) s = s s; system("sleep 600") }'`)
	assert.Equal(t, "was killed: the sandbox's memory limit of 64 MiB", exit.String())
	_, exit = run(t, box, "for i in $(seq 80); do sleep 600 & done; wait")
	assert.Equal(t, sandbox.LimitProcesses, exit.Limit)
	cores, _ := run(t, box, "nproc")
	assert.Equal(t, "1", cores)
}

func TestCheckNamesTheFix(t *testing.T) {
	driver, programs := testenv.Bubblewrap(t), t.TempDir()
	path := os.Getenv("PATH")

	t.Setenv("PATH", programs)
	require.ErrorContains(t, driver.Check(t.Context()), "install the bubblewrap package")

	refusal := "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
	require.NoError(t, os.WriteFile(filepath.Join(programs, "bwrap"), []byte(refusal), 0o755))
	assert.Regexp(t, "setting up uid map: Permission denied.*user namespaces", driver.Check(t.Context()))

	t.Setenv("PATH", path)
	require.NoError(t, driver.Check(t.Context()))
}

// A bwrap that is stuck in its set-up, with a child, is played by a script that holds a FIFO open.
func TestCancelledSetUpLeavesNoProcess(t *testing.T) {
	for _, stage := range []string{"probe", "start"} {
		t.Run(stage, func(t *testing.T) {
			driver, programs := testenv.Bubblewrap(t), t.TempDir()
			driver.(*bubblewrap.Driver).ForgoCgroups()
			if stage == "start" {
				require.NoError(t, driver.Check(t.Context()))
			}
			fifo := filepath.Join(programs, "fifo")
			require.NoError(t, syscall.Mkfifo(fifo, 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(programs, "bwrap"), []byte("#!/bin/sh\nsleep 120 3>"+fifo+" & wait\n"), 0o755))
			t.Setenv("PATH", programs+":"+os.Getenv("PATH"))

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			opened := make(chan error)
			go func() {
				_, err := sandbox.Open(ctx, driver, sandbox.Spec{})
				opened <- err
			}()
			child, err := os.Open(fifo)
			require.NoError(t, err)
			defer child.Close()
			cancel()

			require.NoError(t, child.SetReadDeadline(time.Now().Add(30*time.Second)))
			_, err = io.ReadAll(child)
			require.NoError(t, err, "the child still holds the FIFO")
			require.ErrorIs(t, <-opened, context.Canceled)
		})
	}
}

// BenchmarkOpen times a sandbox's whole life, beside that of a bare bwrap.
func BenchmarkOpen(b *testing.B) {
	driver := testenv.Bubblewrap(b)
	b.Run("guest", func(b *testing.B) {
		for b.Loop() {
			box, err := sandbox.Open(b.Context(), driver, sandbox.Spec{})
			require.NoError(b, err)
			run(b, box, "true")
			require.NoError(b, box.Close())
		}
	})
	b.Run("bwrap", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, exec.CommandContext(b.Context(), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "sh", "-c", "true").Run())
		}
	})
}
