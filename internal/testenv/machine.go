package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// stopLimit is how long a program gets to stop before it is killed.
const stopLimit = time.Minute

// Machine is a person's computer, as the built programs see it: a home of its own, and nothing of
// this process's environment but PATH.
type Machine struct {
	// Bin holds the programs, and Dir everything that they write.
	Bin, Dir string
	// Env holds more variables, as NAME=VALUE.
	Env []string
	// SignInLink is what the last Up printed for a browser.
	SignInLink string
}

// Command prepares one of the programs.
func (m *Machine) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(m.Bin, program), args...)
	cmd.Dir, cmd.Env = m.Dir, m.Environ()
	return cmd
}

// Environ is the whole environment of the Machine's programs.
func (m *Machine) Environ() []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.Dir, "DEVBOXES_HOME=" + filepath.Join(m.Dir, "devboxes"), "DEVBOXES_KEYRING=off",
	}, m.Env...)
}

// Output is what a command printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Try runs the CLI. Its error is for a program that could not run at all.
func (m *Machine) Try(ctx context.Context, stdin string, args ...string) (Output, error) {
	var stdout, stderr bytes.Buffer
	cmd := m.Command(ctx, "devboxes", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ctx.Err()
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}, err
}

// Run runs the CLI, and returns its standard output, trimmed, if it succeeds.
func (m *Machine) Run(ctx context.Context, stdin string, args ...string) (string, error) {
	out, err := m.Try(ctx, stdin, args...)
	if err != nil || out.Status != 0 {
		return "", errors.Join(fmt.Errorf("devboxes %s: exit status %d\n%s%s", strings.Join(args, " "), out.Status, out.Stdout, out.Stderr), err)
	}
	return strings.TrimSpace(out.Stdout), nil
}

// Process is a program that runs until it is stopped.
type Process struct {
	*os.Process
	// Exited is closed when it has ended.
	Exited chan struct{}
	log    string
	err    error
}

// Start starts a prepared program, keeping its standard error.
func (m *Machine) Start(cmd *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(m.Dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Process: cmd.Process, Exited: make(chan struct{}), log: log.Name()}
	go func() {
		p.err = cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

// Up starts `devboxes up`, on a free port unless args name one, and returns its URL once it is ready.
func (m *Machine) Up(ctx context.Context, args ...string) (*Process, string, error) {
	cmd := m.Command(context.WithoutCancel(ctx), "devboxes", append([]string{"up", "--json", "--listen", "127.0.0.1:0"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	p, err := m.Start(cmd)
	if err != nil {
		return nil, "", err
	}
	defer context.AfterFunc(ctx, func() { _ = p.Stop() })()
	var status struct{ URL, SignInLink string }
	if err := json.NewDecoder(stdout).Decode(&status); err != nil {
		return nil, "", errors.Join(errors.New("devboxes up did not start"), p.Stop())
	}
	m.SignInLink = status.SignInLink
	return p, status.URL, nil
}

// Runner creates a Runner and starts it with --allow-local. Starting a name again reuses its
// token and its data.
func (m *Machine) Runner(ctx context.Context, url, name string, args ...string) (*Process, error) {
	tokenFile := filepath.Join(m.Dir, name+".token")
	if _, err := os.Stat(tokenFile); err != nil {
		token, err := m.Run(ctx, "", "runner", "create", name)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(tokenFile, []byte(token+"\r\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return m.Start(m.Command(context.WithoutCancel(ctx), "devboxes-runner",
		append([]string{"run", "--url", url, "--token-file", tokenFile, "--data", filepath.Join(m.Dir, name), "--allow-local"}, args...)...))
}

// Log returns what the program has written to standard error.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Stop asks the program to end, and says if it did so badly. It is safe to repeat.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.Exited:
	case <-time.After(stopLimit):
		_ = p.Kill()
		<-p.Exited
	}
	if p.err != nil {
		return fmt.Errorf("%w\n%s", p.err, p.Log())
	}
	return nil
}
