package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// Most bytes come down, and each write to a sandbox is a frame and a system call.
const uploadBuffer, downloadBuffer = 32 << 10, 128 << 10

// upstream is the server's end of a connection that is passed through.
type upstream struct {
	conn  egress.Conn
	in    *bufio.Reader
	spoke <-chan struct{} // see peek
}

func (u *upstream) close() {
	if u != nil {
		u.conn.Close()
	}
}

// splice copies both ways until both have ended, or the download fails.
func splice(ctx context.Context, from *client, to *upstream) {
	spoke := make(chan struct{})
	close(spoke)
	spliceAfter(ctx, from, spoke, to)
}

// spliceAfter is splice for a client that is still being peeked at.
func spliceAfter(ctx context.Context, from *client, spoke <-chan struct{}, to *upstream) {
	defer to.close()
	defer context.AfterFunc(ctx, to.close)()
	var upload sync.WaitGroup
	upload.Go(func() {
		<-spoke
		_ = carry(to.conn, from, uploadBuffer) // a server that stopped reading may still have an answer on its way
	})
	<-to.spoke
	if carry(from, to.in, downloadBuffer) != nil {
		from.Close()
		to.close()
	}
	upload.Wait()
}

func carry(dst sandbox.Conn, src io.Reader, size int) error {
	// The wrappers hide ReadFrom and WriteTo, which would bring smaller buffers of their own.
	_, err := io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, size))
	return errors.Join(err, dst.CloseWrite())
}
