package up_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/internal/up"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// machine runs the built program with a home of its own, no keyring, no Docker and a signed-out gh.
type machine struct {
	t             *testing.T
	program, home string
	bin           string
	env           []string
	stdin         io.Reader
}

func newMachine(t *testing.T) *machine {
	testenv.RequirePostgres(t)
	dir := t.TempDir()
	m := &machine{t: t, program: filepath.Join(testenv.Binaries(t), "devboxes"), home: filepath.Join(dir, ".devboxes"), bin: t.TempDir()}
	m.env = []string{
		"HOME=" + dir, "PATH=" + m.bin + ":" + os.Getenv("PATH"),
		"DEVBOXES_KEYRING=off", "DOCKER_HOST=unix://" + filepath.Join(m.bin, "absent"),
	}
	m.installGH("exit 1")
	return m
}

func (m *machine) installGH(script string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.bin, "gh"), []byte("#!/bin/sh\n"+script), 0o700))
}

func (m *machine) command(args ...string) (*exec.Cmd, *transcript) {
	ctx, cancel := context.WithTimeout(m.t.Context(), 3*time.Minute)
	m.t.Cleanup(cancel)
	cmd, stderr := exec.CommandContext(ctx, m.program, args...), new(transcript)
	cmd.Env, cmd.Stdin, cmd.Stderr = m.env, m.stdin, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, stderr
}

func (m *machine) ok(args ...string) string {
	m.t.Helper()
	cmd, stderr := m.command(args...)
	out, err := cmd.Output()
	require.NoError(m.t, err, "%v: %s%s", args, out, stderr)
	return string(out)
}

// fails returns all that a command printed, which must exit 1.
func (m *machine) fails(args ...string) string {
	m.t.Helper()
	cmd, stderr := m.command(args...)
	out, _ := cmd.Output()
	assert.Equal(m.t, 1, cmd.ProcessState.ExitCode(), "%v: %s", args, stderr)
	return string(out) + stderr.String()
}

// awaitLog follows a Session's log until a line has text in it.
func (m *machine) awaitLog(key, text string) {
	m.t.Helper()
	cmd, _ := m.command("logs", "-f", key)
	stdout, err := cmd.StdoutPipe()
	require.NoError(m.t, err)
	require.NoError(m.t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var log string
	for lines := bufio.NewScanner(stdout); !strings.Contains(log, text); log += lines.Text() + "\n" {
		require.True(m.t, lines.Scan(), "the log ended without %q:\n%s", text, log)
	}
}

// transcript may be read while its process runs.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *transcript) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type process struct {
	up.Status
	t      *testing.T
	cmd    *exec.Cmd
	stderr *transcript
}

func (m *machine) up(flags ...string) *process {
	m.t.Helper()
	p := &process{t: m.t}
	p.cmd, p.stderr = m.command(append([]string{"up", "--json", "--listen", "127.0.0.1:0"}, flags...)...)
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(m.t, err)
	require.NoError(m.t, p.cmd.Start())
	m.t.Cleanup(func() { _ = p.cmd.Wait() })
	if json.NewDecoder(stdout).Decode(&p.Status) != nil {
		m.t.Fatalf("up did not start (%v): %s", p.cmd.Wait(), p.stderr)
	}
	return p
}

// interrupt signals the whole process group, as a terminal's Ctrl-C does, and returns stderr.
func (p *process) interrupt() string {
	p.t.Helper()
	require.NoError(p.t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	require.NoError(p.t, p.cmd.Wait(), p.stderr)
	return p.stderr.String()
}

func (p *process) kill() {
	require.NoError(p.t, p.cmd.Process.Kill())
	require.Error(p.t, p.cmd.Wait())
}
