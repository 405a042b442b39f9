package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// A Conn is a TCP connection from a program in a sandbox.
//
// It is a pipe each way in front of a stream, because a stream alone cannot tell a half close from
// a reset, and a deadline could leave it in the middle of a frame.
type Conn struct {
	in, out net.Conn
	address netip.AddrPort
	// ended is set when the program has finished its output in good order.
	ended atomic.Bool

	closeOnce sync.Once
	closed    chan struct{}
}

// Read returns io.EOF only if the program finished its output, and not if it was cut short.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	if errors.Is(err, io.EOF) && !c.ended.Load() {
		err = syscall.ECONNRESET
	}
	return n, asNetError(err)
}

func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.out.Write(p)
	return n, asNetError(err)
}

func asNetError(err error) error {
	if errors.Is(err, io.ErrClosedPipe) {
		return net.ErrClosed
	}
	return err
}

// CloseWrite ends the program's input, and leaves its output open.
func (c *Conn) CloseWrite() error { return c.out.Close() }

// Close ends the connection. What was written is still delivered.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return cmp.Or(c.in.Close(), c.out.Close())
}

// AddrPort is the address that the program connected to.
func (c *Conn) AddrPort() netip.AddrPort { return c.address }

// LocalAddr is AddrPort.
func (c *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.address) }

// RemoteAddr is the sandbox's loopback, with no port.
func (c *Conn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline never fails: a pipe refuses a deadline only when it can no longer block.
func (c *Conn) SetReadDeadline(t time.Time) error {
	_ = c.in.SetReadDeadline(t)
	return nil
}

// SetWriteDeadline never fails, like SetReadDeadline.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	_ = c.out.SetWriteDeadline(t)
	return nil
}

// carry serves the connection on a stream. It returns only when both ends have closed the stream,
// so that whatever the connection holds is counted against maxConnections.
func (c *Client) carry(ctx context.Context, stream *yamux.Stream, address netip.AddrPort, outside Outside) {
	conn := &Conn{address: address, closed: make(chan struct{})}
	var received, toSend net.Conn
	conn.in, received = net.Pipe()
	conn.out, toSend = net.Pipe()

	var running sync.WaitGroup
	defer running.Wait()
	defer stream.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() {
		_ = received.Close()
		_ = toSend.Close()
	})

	running.Go(func() {
		defer conn.Close()
		outside.Serve(ctx, conn)
	})
	running.Go(func() {
		if cmp.Or(copyFrames(stream, frameData, toSend)) == nil {
			_ = writeFrame(stream, frameEnd, nil)
		}
		<-conn.closed
		_ = stream.Close()
	})
	if err := conn.receive(stream, received); errors.Is(err, ErrMisbehaved) {
		_ = c.fail(err)
	}
}

// receive passes on the program's output, or drops it after Close, until the stream ends.
func (c *Conn) receive(stream io.Reader, received io.WriteCloser) error {
	frames := frameReader{r: stream}
	for {
		kind, payload, err := frames.next(maxChunk)
		switch {
		case err != nil:
			return err
		case c.ended.Load():
			return fmt.Errorf("%w: output after its end", ErrMisbehaved)
		case kind == frameData && len(payload) > 0:
			_, _ = received.Write(payload)
		case kind == frameEnd:
			c.ended.Store(true)
			_ = received.Close()
		default:
			return fmt.Errorf("%w: a frame of kind %d", ErrMisbehaved, kind)
		}
	}
}
