package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	// keepAlive outlasts the usual clients' own limits, so that they are the ones to hang up.
	keepAlive = 5 * time.Minute
	// With HTTP/2, what one connection may make the Runner hold.
	maxStreams, maxFrame, maxUnreadBytes = 100, 16 << 10, 256 << 10
)

// quiet keeps a sandbox from filling the Runner's log.
var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// serveHTTP answers the requests on one connection, and returns when the last has ended.
func serveHTTP(ctx context.Context, conn net.Conn, handler http.Handler) {
	var handling sync.RWMutex // a request that upgraded its connection outlives the server
	listener := &oneConnection{next: make(chan net.Conn, 1), addr: conn.LocalAddr()}
	listener.next <- conn
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.RLock()
			defer handling.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				listener.Close()
			}
		},
		ReadHeaderTimeout:            handshakeTimeout,
		IdleTimeout:                  keepAlive,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrame,
			MaxReceiveBufferPerConnection: maxUnreadBytes, MaxReceiveBufferPerStream: maxUnreadBytes,
		},
	}
	_ = server.Serve(listener) // always net.ErrClosed
	handling.Lock()
	defer handling.Unlock()
}

// oneConnection is a listener that yields one connection, then waits to be closed.
type oneConnection struct {
	next chan net.Conn
	addr net.Addr
	once sync.Once
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if conn, ok := <-l.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *oneConnection) Close() error {
	l.once.Do(func() { close(l.next) })
	return nil
}

func (l *oneConnection) Addr() net.Addr { return l.addr }
