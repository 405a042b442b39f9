// Package postgres runs a private PostgreSQL server from a folder, for `devboxes up`, tests and the demo.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	superuser = "devboxes"
	// Long enough to replay the write-ahead log after a crash.
	startTimeout = 5 * time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 10 * time.Millisecond
	// Another program can take a free port between our finding it and Postgres binding it.
	portAttempts = 3
)

// Server is a running Postgres. It listens on loopback alone and asks for a password.
type Server struct {
	// URL connects as the superuser, and includes the password.
	URL string

	process *os.Process
	exited  chan struct{}
	failure error // set before exited closes
	stop    sync.Once
}

// Start runs the server kept in dir, creating it on first use. Each setting is NAME=VALUE.
// A server that is still running from dir is taken for a leftover and stopped first.
// ctx bounds the start alone.
func Start(ctx context.Context, dir string, settings ...string) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	c, err := openCluster(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer c.log.Close()
	if err := c.initialize(ctx); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		server, err := c.serve(ctx, settings)
		if err == nil || attempt == portAttempts || !strings.Contains(c.logTail(), "could not bind") {
			return server, err
		}
	}
}

func (c *cluster) serve(ctx context.Context, settings []string) (*Server, error) {
	password, err := os.ReadFile(c.passwordFile())
	if err != nil {
		return nil, fmt.Errorf("read the password of the Postgres in %s: %w", c.dir, err)
	}
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	cmd := c.command(context.WithoutCancel(ctx), "postgres")
	data, err := c.account.lend(cmd, c.data())
	if err != nil {
		return nil, err
	}
	defer closeLent(cmd)
	// No Unix socket: its path may not exceed about 100 bytes.
	cmd.Args = append(cmd.Args, "-D", data, "-h", "127.0.0.1", "-p", port, "-c", "unix_socket_directories=")
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}

	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, string(password)),
		Host: "127.0.0.1:" + port, Path: "postgres", RawQuery: "sslmode=disable",
	}
	s := &Server{URL: address.String(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		if err := cmd.Wait(); err != nil {
			s.failure = c.failed("postgres", err)
		}
		close(s.exited)
	}()
	if err := <-started; err != nil {
		return nil, c.failed("postgres", err)
	}
	s.process = cmd.Process
	if err := s.awaitReady(ctx, c); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) awaitReady(ctx context.Context, c *cluster) error {
	for {
		if pid, ready := c.postmaster(); ready && pid == s.process.Pid {
			return nil
		}
		select {
		case <-s.exited:
			if s.failure == nil {
				return c.failed("postgres", errors.New("it stopped while starting"))
			}
			return s.failure
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("start Postgres: %w", ctx.Err()), s.Stop())
		case <-time.After(pollInterval):
		}
	}
}

// Done is closed once the server has exited, for whatever reason.
func (s *Server) Done() <-chan struct{} { return s.exited }

// Stop disconnects clients and waits for the server to exit. It reports an unclean exit, and is
// safe to call twice.
func (s *Server) Stop() error {
	s.stop.Do(func() {
		// Postgres's fast shutdown, then its immediate one. An error means that it has exited.
		_ = s.process.Signal(syscall.SIGINT)
		select {
		case <-s.exited:
		case <-time.After(stopTimeout):
			_ = s.process.Signal(syscall.SIGQUIT)
			<-s.exited
		}
	})
	return s.failure
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("find a port for Postgres: %w", err)
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

func closeLent(cmd *exec.Cmd) {
	for _, file := range cmd.ExtraFiles {
		file.Close()
	}
}
