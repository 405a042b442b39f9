package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/yamux"
)

// maxCalls is how many calls may be open on one guest. Further calls wait their turn.
const maxCalls = 32

// Why a Client stopped working.
var (
	ErrGone         = errors.New("the guest has gone")
	ErrUnresponsive = errors.New("the guest stopped answering")
	ErrMisbehaved   = errors.New("the guest broke the protocol")
)

// A Client calls one guest. It is safe for concurrent use.
//
// When a call's context ends, the guest is told to stop, and the call returns once it has. A guest
// that does not stop, or that breaks the protocol, is cut off, which fails every call.
type Client struct {
	door    *doorman
	session *yamux.Session
	slots   chan struct{}
	// relaying counts the goroutines of Relay.
	relaying sync.WaitGroup

	failOnce sync.Once
	cause    error
}

// NewClient speaks to the guest whose input and output are door. Closing door must end any read or
// write in progress.
func NewClient(door io.ReadWriteCloser) (*Client, error) {
	client := &Client{door: &doorman{ReadWriteCloser: door}, slots: make(chan struct{}, maxCalls)}
	var err error
	if client.session, err = yamux.Client(client.door, muxConfig()); err != nil {
		return nil, err
	}
	return client, nil
}

// Close closes the door, at which the guest exits, and waits for the Outside to finish.
func (c *Client) Close() error {
	defer c.relaying.Wait()
	return c.session.Close()
}

// Err returns nil while the Client works, then ErrGone, ErrUnresponsive or ErrMisbehaved.
func (c *Client) Err() error {
	if !c.session.IsClosed() {
		return nil
	}
	return c.fail(ErrGone)
}

// fail cuts the guest off and returns the first reason that was given for doing so.
func (c *Client) fail(cause error) error {
	c.failOnce.Do(func() {
		c.cause = cause
		if c.door.refused.Load() {
			c.cause = ErrMisbehaved
		}
		_ = c.session.Close()
	})
	return c.cause
}

// cutOff ends a guest whose stream failed with err.
func (c *Client) cutOff(err error) error {
	if errors.Is(err, ErrMisbehaved) {
		return c.fail(err)
	}
	return c.fail(ErrGone)
}

// Hello waits for the guest to be ready and returns which of sh and git the sandbox lacks.
// Nothing runs yet that would need stopping, so the end of ctx cuts the guest off at once.
func (c *Client) Hello(ctx context.Context) (missing []string, err error) {
	defer context.AfterFunc(ctx, func() { _ = c.fail(ErrUnresponsive) })()
	res, err := c.call(ctx, request{Op: opHello}, streams{})
	if err != nil {
		return nil, err
	}
	if res.Version != version {
		return nil, fmt.Errorf("devboxes-guest speaks version %d and this program %d: install both from one release", res.Version, version)
	}
	if !res.HasSh {
		missing = append(missing, "sh")
	}
	if !res.HasGit {
		missing = append(missing, "git")
	}
	return missing, nil
}

// Command is a program to run. With no Stderr, both outputs share one pipe into Stdout.
type Command struct {
	Args, Env      []string
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs cmd. If ctx ends while it runs, the Exit is Interrupted and there is no error.
func (c *Client) Exec(ctx context.Context, cmd Command) (Exit, error) {
	res, err := c.call(ctx, request{
		Op: opExec, Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir,
		HasStdin: cmd.Stdin != nil, TwoPipes: cmd.Stderr != nil,
	}, streams{in: cmd.Stdin, out: cmd.Stdout, stderr: cmd.Stderr})
	return res.Exit, err
}

// ReadFile returns a regular file of at most limit bytes.
func (c *Client) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	content := limitedBuffer{limit: limit}
	if _, err := c.call(ctx, request{Op: opRead, Path: path, Limit: limit}, streams{out: &content}); err != nil {
		return nil, err
	}
	// An interrupted call may have dropped output.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return content.buf.Bytes(), nil
}

// WriteFile replaces a file with all of content, or leaves it as it was.
func (c *Client) WriteFile(ctx context.Context, path string, content io.Reader) error {
	_, err := c.call(ctx, request{Op: opWrite, Path: path, HasStdin: content != nil}, streams{in: content})
	return err
}

type limitedBuffer struct {
	buf   bytes.Buffer
	limit int64
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if int64(b.buf.Len()+len(p)) > b.limit {
		return 0, ErrTooLarge
	}
	return b.buf.Write(p)
}
