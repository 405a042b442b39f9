package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const logTailBytes = 2000

// cluster is a private folder that holds `data`, `password` and `postgres.log`.
type cluster struct {
	dir     string
	bin     string
	account *account
	// log is locked, and every Postgres process inherits it. So the lock says whether any is alive,
	// which a pid file cannot: after a reboot its number may be anyone's.
	log *os.File
}

func (c *cluster) data() string         { return filepath.Join(c.dir, "data") }
func (c *cluster) passwordFile() string { return filepath.Join(c.dir, "password") }
func (c *cluster) logFile() string      { return filepath.Join(c.dir, "postgres.log") }
func (c *cluster) pidFile() string      { return filepath.Join(c.data(), "postmaster.pid") }

func openCluster(ctx context.Context, dir string) (*cluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &cluster{dir: dir}
	if c.bin, err = Find(ctx, dir); errors.Is(err, ErrNotInstalled) {
		c.bin, err = download(dir)
	}
	if err != nil {
		return nil, err
	}
	if c.account, err = accountFor(c.data()); err != nil {
		return nil, err
	}
	return c, c.acquire(ctx)
}

// HasData reports whether dir may hold a database already.
func HasData(dir string) bool {
	_, err := os.Stat((&cluster{dir: dir}).data())
	return !errors.Is(err, fs.ErrNotExist)
}

// Remove deletes the server kept in dir, stopping it first if it was left running.
func Remove(ctx context.Context, dir string) error {
	c := &cluster{dir: dir}
	if err := c.acquire(ctx); err != nil {
		return err
	}
	defer c.log.Close()
	// Renamed first, so that an interruption cannot leave half a database in use.
	if err := errors.Join(os.RemoveAll(c.scratch()), os.Rename(c.data(), c.scratch())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}

// acquire opens and locks the log, stopping whatever an earlier owner left running.
func (c *cluster) acquire(ctx context.Context) (err error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	if c.log, err = os.OpenFile(c.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			c.log.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for signalled := false; ; {
		err := syscall.Flock(int(c.log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			break
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("lock %s: %w", c.logFile(), err)
		}
		if pid, _ := c.postmaster(); pid > 1 && !signalled {
			signalled = syscall.Kill(pid, syscall.SIGINT) == nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("an earlier Postgres still runs in %s; stop it and try again: %w", c.dir, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	if err := os.Remove(c.pidFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.log.Truncate(0)
}

func (c *cluster) scratch() string { return c.data() + ".partial" }

// initialize creates the data folder under another name, so that it exists only when whole.
func (c *cluster) initialize(ctx context.Context) error {
	if HasData(c.dir) {
		return nil
	}
	if err := os.RemoveAll(c.scratch()); err != nil {
		return err
	}
	if err := os.Mkdir(c.scratch(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(c.passwordFile(), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	cmd := c.command(ctx, "initdb")
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	defer closeLent(cmd)
	data, err := c.account.lend(cmd, c.scratch())
	if err != nil {
		return err
	}
	password, err := c.account.lend(cmd, c.passwordFile())
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, "--pgdata", data, "--username", superuser, "--pwfile", password,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	if err := cmd.Run(); err != nil {
		return errors.Join(ctx.Err(), c.failed("initdb", err))
	}
	return os.Rename(c.scratch(), c.data())
}

// command prepares one of Postgres's programs, out of reach of the terminal's Ctrl-C and of the
// user's PG and locale variables.
func (c *cluster) command(ctx context.Context, program string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.bin, program))
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC", "PATH=" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr = c.log, c.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.account.credential()}
	stopWithParent(cmd.SysProcAttr)
	return cmd
}

// postmaster reads the pid file, whose first line is the process and whose eighth is its state.
func (c *cluster) postmaster() (pid int, ready bool) {
	text, _ := os.ReadFile(c.pidFile()) // no file reads as no process
	lines := strings.Split(string(text), "\n")
	pid, _ = strconv.Atoi(lines[0])
	return pid, len(lines) >= 8 && strings.TrimSpace(lines[7]) == "ready"
}

func (c *cluster) failed(program string, cause error) error {
	return fmt.Errorf("%s failed (%w); the end of %s:\n%s", program, cause, c.logFile(), c.logTail())
}

func (c *cluster) logTail() string {
	file, err := os.Open(c.logFile())
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-logTailBytes, io.SeekEnd) // a shorter log is read from its start
	tail, _ := io.ReadAll(file)
	return strings.TrimSpace(string(tail))
}
