package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/devboxes/devboxes/runner/guest"
)

// DefaultTimeout limits a Command that sets no Timeout.
const DefaultTimeout = time.Hour

const (
	// CodeNotFound is the status of a command whose program is missing.
	CodeNotFound = 127
	// codeKilled is the status of a command that SIGKILL ended.
	codeKilled = 137
)

// Command is a program to run in a sandbox.
type Command struct {
	// Args starts with the program, which is looked up on the sandbox's PATH.
	Args []string
	// Dir is Workspace if empty.
	Dir string
	// Env holds NAME=VALUE entries that override the sandbox's own. PATH alone is expanded,
	// and there $PATH is the sandbox's own.
	Env []string
	// Stdin is empty if nil. Exec does not wait for a Read that is blocked when the command ends.
	Stdin io.Reader
	// Stdout and Stderr get output as it comes, one Write at a time and never after Exec returns.
	// With no Stderr, Stdout gets both, in the order written. An error from either, or from Stdin,
	// kills the command and is returned.
	Stdout, Stderr io.Writer
	Timeout        time.Duration
}

// Limit names a limit that a command ran into.
type Limit string

// The limits. A CPU limit only slows a command, so LimitCPU is a timeout while it was slowed.
const (
	LimitNone      Limit = ""
	LimitMemory    Limit = "memory"
	LimitProcesses Limit = "processes"
	LimitTime      Limit = "time"
	LimitCPU       Limit = "CPU"
)

// Exit is how a command ended.
type Exit struct {
	// Code is the exit status as a shell gives it: 128 plus a fatal signal, 127 for a program that
	// was not found, 126 for one that could not start. It alone says whether the command succeeded.
	Code int
	// Limit can be set with a Code of 0, as when the start of a pipeline is killed for memory.
	Limit Limit

	reason string
}

// String completes the sentence "The command …", for people and models.
func (e Exit) String() string {
	return cmp.Or(e.reason, fmt.Sprintf("exited with status %d", e.Code))
}

// Exec runs a command and returns when it exits. Processes that it left in the background live on,
// and their later output is dropped. At its Timeout or the end of ctx, it is killed with them.
//
// An error means that ctx ended, that one of the Command's streams failed, or that the sandbox
// did. With ErrOutOfMemory the Exit names the limit too.
func (s *Sandbox) Exec(ctx context.Context, cmd Command) (Exit, error) {
	timeout := cmp.Or(cmd.Timeout, DefaultTimeout)
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	exit, err := s.client.Exec(timed, guest.Command{
		Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir,
		Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr,
	})
	switch {
	case ctx.Err() != nil:
		return Exit{}, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded) && timed.Err() != nil:
		return s.limits.timedOut(guest.Strain{}, timeout), nil // before it could start
	case err != nil:
		if err = s.explain(ctx, err); errors.Is(err, ErrOutOfMemory) {
			return s.limits.judge(codeKilled, guest.Strain{MemoryKills: 1}), err
		}
		return Exit{}, err
	case exit.Interrupted:
		return s.limits.timedOut(exit.Strain, timeout), nil
	}
	return s.limits.judge(exit.Code, exit.Strain), nil
}

func (l Limits) judge(code int, strain guest.Strain) Exit {
	exit := Exit{Code: code}
	memory := "the sandbox's memory limit of " + size(l.Memory)
	switch {
	case strain.MemoryKills > 0 && code == codeKilled:
		exit.Limit, exit.reason = LimitMemory, "was killed: "+memory
	case strain.MemoryKills > 0:
		exit.Limit, exit.reason = LimitMemory, fmt.Sprintf("%s after a process was killed: %s", exit, memory)
	case strain.ProcessDenials > 0:
		exit.Limit, exit.reason = LimitProcesses, fmt.Sprintf("%s after reaching the sandbox's limit of %d processes and threads", exit, l.Processes)
	}
	return exit
}

// timedOut also names the limit that probably made the command slow or stuck.
func (l Limits) timedOut(strain guest.Strain, timeout time.Duration) Exit {
	exit := Exit{Code: codeKilled, Limit: LimitTime, reason: fmt.Sprintf("was killed: its time limit of %s", timeout)}
	switch {
	case strain.MemoryKills > 0:
		exit.reason += ", after the sandbox's memory limit of " + size(l.Memory) + " killed a process"
	case strain.ProcessDenials > 0:
		exit.reason += fmt.Sprintf(", after reaching the sandbox's limit of %d processes and threads", l.Processes)
	case strain.ThrottledPeriods > int64(timeout/guest.CPUPeriod/2):
		exit.Limit = LimitCPU
		exit.reason += fmt.Sprintf(", while held at the sandbox's CPU limit of %g", l.CPUs)
	}
	return exit
}
