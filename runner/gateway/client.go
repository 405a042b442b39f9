package gateway

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// maxSilence ends a connection on which no byte has moved. A database's pool may rest for long.
const maxSilence = 30 * time.Minute

// client is the sandbox's end of a connection, whose first bytes can be read twice.
type client struct {
	sandbox.Conn
	unread  []byte // comes before in
	in      *bufio.Reader
	silence *time.Timer
	closed  atomic.Bool
}

func newClient(conn sandbox.Conn, onSilence func()) *client {
	return &client{Conn: conn, in: bufio.NewReader(conn), silence: time.AfterFunc(maxSilence, onSilence)}
}

func (c *client) Read(p []byte) (int, error) {
	if err := c.use(); err != nil {
		return 0, err
	}
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	return c.in.Read(p)
}

func (c *client) Write(p []byte) (int, error) {
	if err := c.use(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *client) use() error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	c.silence.Reset(maxSilence)
	return nil
}

// Close also wakes a blocked Read or Write, which closing a yamux stream does not.
func (c *client) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.silence.Stop()
	_ = c.SetDeadline(time.Unix(1, 0)) // fails only once the connection is gone
	return c.Conn.Close()
}
