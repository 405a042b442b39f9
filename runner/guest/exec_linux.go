package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// linger is how long output is still awaited from processes that outlive their command, such as
// the tee in "exec > >(tee log)".
const linger = 50 * time.Millisecond

// The statuses that a shell gives.
const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignalled = 128
)

func (s *server) exec(ctx context.Context, req request, in io.Reader, out io.Writer) (Exit, error) {
	if len(req.Args) == 0 {
		return Exit{}, errors.New("the command is empty")
	}
	before := s.strain()
	exit, err := s.run(ctx, req, in, out)
	if err != nil {
		// The sandbox is fine, so this is the command's failure, told as a shell would tell it.
		exit.Code = codeCannotRun
		if errors.Is(err, syscall.ENOENT) {
			exit.Code = codeNotFound
		}
		kind := frameData
		if req.TwoPipes {
			kind = frameStderr
		}
		_ = writeFrame(out, kind, []byte(Printable(err.Error())+"\n"))
	}
	exit.Strain = s.strain().since(before)
	return exit, nil
}

// run returns an error only if the command could not start.
func (s *server) run(ctx context.Context, req request, in io.Reader, out io.Writer) (Exit, error) {
	env, path := environment(req.Env)
	program := lookPath(req.Args[0], path)
	if program == "" {
		return Exit{}, fmt.Errorf("%s: %w", req.Args[0], syscall.ENOENT)
	}
	dir := cmp.Or(req.Dir, Workspace)
	if _, err := os.Stat(dir + "/."); err != nil {
		return Exit{}, fmt.Errorf("cannot enter %s: %s", dir, describe(err).Message)
	}

	var p pipes
	defer p.close()
	if err := p.connect(req, in, out); err != nil {
		return Exit{}, err
	}
	pid, ended, err := s.init.start(program, req.Args, &syscall.ProcAttr{Dir: dir, Env: env, Files: p.descriptors()})
	if err != nil {
		return Exit{}, fmt.Errorf("%s: %w", req.Args[0], err)
	}

	var exit Exit
	var status syscall.WaitStatus
	select {
	case status = <-ended:
	case <-ctx.Done():
		exit.Interrupted = true
		killSession(pid)
		status = <-ended
	}
	exit.Code = status.ExitStatus()
	if status.Signaled() {
		exit.Code = codeSignalled + int(status.Signal())
	}
	return exit, nil
}

// pipes connects a command's three standard files to its call.
type pipes struct {
	theirs   []*os.File
	stdin    *os.File
	outputs  []*os.File
	relaying sync.WaitGroup
}

func (p *pipes) connect(req request, in io.Reader, out io.Writer) error {
	if err := p.connectInput(req.HasStdin, in); err != nil {
		return err
	}
	if err := p.connectOutput(frameData, out); err != nil {
		return err
	}
	if req.TwoPipes {
		return p.connectOutput(frameStderr, out)
	}
	return nil
}

func (p *pipes) connectInput(hasStdin bool, in io.Reader) error {
	if !hasStdin {
		// Not an empty pipe, which programs such as ripgrep would take as the thing to read.
		null, err := os.Open(os.DevNull)
		p.theirs = append(p.theirs, null)
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	p.theirs, p.stdin = append(p.theirs, r), w
	go func() {
		// Input that was cut short must not look complete to the command.
		if _, err := io.Copy(w, in); err == nil {
			_ = w.Close()
		}
	}()
	return nil
}

func (p *pipes) connectOutput(kind frameKind, out io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	p.theirs, p.outputs = append(p.theirs, w), append(p.outputs, r)
	p.relaying.Go(func() { relay(out, kind, r) })
	return nil
}

// descriptors lists standard input, output and error. The last two may be one pipe.
func (p *pipes) descriptors() []uintptr {
	return []uintptr{p.theirs[0].Fd(), p.theirs[1].Fd(), p.theirs[len(p.theirs)-1].Fd()}
}

// close returns once everything that the command wrote has been sent.
func (p *pipes) close() {
	for _, file := range append(p.theirs, p.stdin) {
		_ = file.Close()
	}
	for _, output := range p.outputs {
		_ = output.SetReadDeadline(time.Now().Add(linger))
	}
	p.relaying.Wait()
}

// relay sends a pipe's output until its end or its deadline. A deadline means that a background
// process may hold the pipe: what is in it by then is sent, and the rest is read and dropped, so
// that the process neither blocks nor dies of SIGPIPE.
func relay(out io.Writer, kind frameKind, pipe *os.File) {
	if err, _ := copyFrames(out, kind, pipe); !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = pipe.Close()
		return
	}
	_ = pipe.SetReadDeadline(time.Time{})
	_, _ = copyFrames(out, kind, io.LimitReader(pipe, unreadBytes(pipe)))
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(io.Discard, pipe)
	}()
}

func unreadBytes(pipe *os.File) int64 {
	var n int32
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, fd, syscall.TIOCINQ, uintptr(unsafe.Pointer(&n)))
		})
	}
	return int64(n)
}
