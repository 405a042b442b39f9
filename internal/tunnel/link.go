package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"
)

const (
	// window is how much of one stream yamux sends before its reader must catch up.
	window = 256 << 10
	// maxQueued is passed only by a peer that grants more room without reading what was sent.
	maxQueued = (MaxCalls + 1) * window
	// maxMessage keeps WebSocket messages to a size that proxies take.
	maxMessage = 64 << 10
)

// link is the WebSocket as a stream of bytes for yamux. Its writes queue and never block, since
// yamux's flow control bounds them already. yamux cannot give up a blocked write, so otherwise a
// congested network would keep a cancelled call waiting, or lose the frame that closes it.
type link struct {
	ctx    context.Context // the tunnel's
	socket *websocket.Conn
	conn   net.Conn
	end    func(cause error)
	heard  atomic.Bool

	mu       sync.Mutex
	queue    [][]byte // messages not yet sent
	queued   int      // their bytes, with the one being sent
	flushing sync.WaitGroup
}

func newLink(ctx context.Context, socket *websocket.Conn, end func(error)) *link {
	return &link{ctx: ctx, socket: socket, conn: websocket.NetConn(context.Background(), socket, websocket.MessageBinary), end: end}
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	if err != nil {
		l.end(err)
	}
	l.heard.Store(true)
	return n, err
}

func (l *link) Write(p []byte) (int, error) {
	// A handler that the tunnel's end cut short must not get to finish its response properly.
	if cause := context.Cause(l.ctx); cause != nil {
		return 0, cause
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queued+len(p) > maxQueued {
		err := errors.New("the other end is not reading")
		l.end(err)
		return 0, err
	}
	if l.queued == 0 && len(p) > 0 {
		l.flushing.Go(l.flush)
	}
	l.queued += len(p)
	if last := len(l.queue) - 1; last >= 0 && len(l.queue[last])+len(p) <= maxMessage {
		l.queue[last] = append(l.queue[last], p...)
	} else {
		l.queue = append(l.queue, append([]byte(nil), p...))
	}
	return len(p), nil
}

// flush runs while anything is queued. After a failure, queued stays above zero, so none follows.
func (l *link) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.queued > 0 {
		message := l.queue[0]
		l.queue[0], l.queue = nil, l.queue[1:]
		l.mu.Unlock()
		_, err := l.conn.Write(message)
		l.mu.Lock()
		if err != nil {
			l.end(err)
			return
		}
		l.queued -= len(message)
	}
}

// Close is called by yamux. It skips the closing handshake, which a dead peer would only delay.
func (l *link) Close() error {
	l.end(errors.New("the other end broke the protocol")) // any other cause came first
	return l.socket.CloseNow()
}
