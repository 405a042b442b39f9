package tunnel

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
)

// Serve turns r, which the caller has authenticated, into a tunnel and serves handler on it. Each
// call's request has r's RemoteAddr and the values of its context, and a context that ends when
// the call is cancelled or the tunnel ends.
//
// The tunnel ends when r's context does; http.Server.Shutdown alone does not end it. Serve returns
// once the tunnel has ended and the handlers have returned.
func Serve(w http.ResponseWriter, r *http.Request, handler http.Handler, options ...Option) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	t := newTunnel(r.Context(), socket, options)
	l := &listener{
		tunnel: t,
		calls:  &calls{link: t.link, open: map[uint32]call{}},
		slots:  make(chan struct{}, MaxCalls),
		peer:   address(r.RemoteAddr),
	}
	t.start(yamux.Server, l.calls)
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerPings * t.pingInterval,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		ConnContext:       func(_ context.Context, conn net.Conn) context.Context { return conn.(*serverStream).ctx },
	}
	server.SetKeepAlivesEnabled(false) // so no stream is ever idle
	_ = server.Serve(l)                // it fails when the tunnel ends, and closes l
	for range MaxCalls {
		l.slots <- struct{}{}
	}
}

type listener struct {
	tunnel *tunnel
	calls  *calls
	slots  chan struct{} // one for each handler, which may outlive its call
	peer   address
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.tunnel.session.AcceptStream()
		if err != nil {
			return nil, ErrClosed
		}
		select {
		case l.slots <- struct{}{}:
		case <-l.tunnel.ctx.Done():
			return nil, ErrClosed
		}
		s := &serverStream{stream: &stream{Stream: accepted, tunnel: l.tunnel}, peer: l.peer, release: sync.OnceFunc(func() { <-l.slots })}
		var open bool
		if s.ctx, open = l.calls.context(accepted.StreamID()); !open {
			s.Close()
			continue
		}
		context.AfterFunc(s.ctx, func() { s.closeWith(errAbandoned) }) // frees a handler that is writing
		return s, nil
	}
}

func (l *listener) Close() error {
	l.tunnel.close()
	return nil
}

func (l *listener) Addr() net.Addr { return l.peer }

type serverStream struct {
	*stream
	ctx     context.Context
	peer    address
	release func()
}

// Close is called by net/http once the handler has returned.
func (s *serverStream) Close() error {
	defer s.release()
	return s.stream.Close()
}

func (s *serverStream) RemoteAddr() net.Addr { return s.peer }

type address string

func (address) Network() string  { return "tunnel" }
func (a address) String() string { return string(a) }
