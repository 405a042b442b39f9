package bubblewrap

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/internal/host"
)

// exitGrace is how long a guest has to exit by itself when its input ends. That is the better way,
// because bwrap then outlasts every process inside.
const exitGrace = time.Second

// A process is the sandbox.Guest of a running bwrap.
type process struct {
	cmd         *exec.Cmd
	stdin       io.WriteCloser
	stdout      io.ReadCloser
	stderr      host.Stderr
	outOfMemory func() bool
	exited      chan struct{}
}

// command runs args in a session of their own, out of reach of Ctrl-C in a Runner that wants to
// drain. Cancelling kills the whole group: a bwrap that dies during its set-up leaves a child that
// waits for it for ever.
func command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = exitGrace
	return cmd
}

func launch(c confined) (*process, error) {
	p := &process{outOfMemory: c.outOfMemory, exited: make(chan struct{})}
	p.cmd = command(context.Background(), c.command)
	p.cmd.Stderr = &p.stderr
	var err error
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if p.stdout, err = p.cmd.StdoutPipe(); err != nil {
		return nil, err
	}

	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The parent in --die-with-parent is a thread, so this one must last as long as bwrap.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait()
		}
	}()
	return p, <-started
}

func (p *process) Read(b []byte) (int, error)  { return p.stdout.Read(b) }
func (p *process) Write(b []byte) (int, error) { return p.stdin.Write(b) }
func (p *process) Close() error                { return errors.Join(p.stdin.Close(), p.stdout.Close()) }

func (p *process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
	case <-ctx.Done():
		return ctx.Err()
	}
	code := p.cmd.ProcessState.ExitCode()
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	if code == host.CodeKilled && p.outOfMemory() {
		return sandbox.ErrOutOfMemory
	}
	return p.stderr.Exited(code)
}

func (p *process) kill() {
	_ = p.Close()
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
		_ = p.cmd.Cancel()
	}
}
