package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"

	"github.com/devboxes/devboxes/internal/giturl"
)

const handshakeTimeout = 30 * time.Second

// ErrRefused means that dialling again with the same token is of no use.
var ErrRefused = errors.New("the control plane refused the Runner's token: get a new one with `devboxes runner create`")

var dialer = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // keeps the token here
	Timeout:       handshakeTimeout,
}

// Conn is the runner's end of a tunnel. It does not reconnect: once Done, Dial again.
type Conn struct {
	tunnel    *tunnel
	transport *http.Transport
}

// Dial opens a tunnel to the control plane at baseURL. ctx bounds the dialling alone.
func Dial(ctx context.Context, baseURL, token string, options ...Option) (*Conn, error) {
	base, err := giturl.ParseBase(baseURL)
	if err != nil {
		return nil, fmt.Errorf("the control plane's URL: %w", err)
	}
	socket, response, err := websocket.Dial(ctx, base.String()+Path, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPClient: dialer,
		HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
	})
	switch {
	case err == nil:
	case response == nil:
		return nil, fmt.Errorf("connect to %s: %w", base, err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return nil, ErrRefused
	default:
		return nil, fmt.Errorf("%s answered with status %d: check that this is the control plane's own URL, that it is up, and that any proxy on the way passes WebSockets", base, response.StatusCode)
	}
	t := newTunnel(context.Background(), socket, options)
	t.start(yamux.Client, t.link)
	return &Conn{tunnel: t, transport: &http.Transport{
		DialContext:            t.open,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxConnsPerHost:        MaxCalls,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}}, nil
}

func (t *tunnel) open(context.Context, string, string) (net.Conn, error) {
	opened, err := t.session.OpenStream()
	if err != nil {
		t.end(err)
		return nil, context.Cause(t.ctx)
	}
	return &stream{Stream: opened, tunnel: t}, nil
}

// RoundTrip makes one call. Of the request's URL, only the path and query matter.
func (c *Conn) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", "tunnel"
	response, err := c.transport.RoundTrip(r)
	if err != nil && r.Context().Err() == nil && c.Err() != nil {
		return nil, c.Err() // net/http rewords some errors without wrapping them
	}
	return response, err
}

// Done is closed when the tunnel has ended, for any reason.
func (c *Conn) Done() <-chan struct{} { return c.tunnel.ctx.Done() }

// Err says why the tunnel ended, or is nil until it has.
func (c *Conn) Err() error { return context.Cause(c.tunnel.ctx) }

// Close ends the tunnel and fails the calls on it. It is safe to repeat, and returns nil.
func (c *Conn) Close() error {
	c.tunnel.close()
	return nil
}
