package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	dialTimeout    = 30 * time.Second // shared among a host's addresses
	minDialTimeout = 2 * time.Second  // an address's least share: enough for one lost packet
	maxRedirects   = 5
	maxHeaderBytes = 1 << 20
)

// RedirectError says that a server sent a request on to another origin.
type RedirectError struct {
	From, To string // origins
}

func (e *RedirectError) Error() string {
	return fmt.Sprintf("%s redirects to %s, and requests are not carried to another origin: if the service has moved, configure its new address", e.From, e.To)
}

// HTTPClient returns a client that reaches only what p allows and follows redirects only within an
// origin. It sets no overall timeout, since a model's answer may stream for minutes: give each
// request a context. Every client has its own pool of connections, so keep it.
//
// The machine's HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply. The target is checked all the same, so
// its name must resolve here too, unless ProxyResolves. The proxy then resolves it again, out of
// this package's sight.
func (p Policy) HTTPClient() *http.Client {
	return &http.Client{Transport: p.transport(), CheckRedirect: checkRedirect}
}

// Relay returns HTTPClient's transport, set to carry the requests of other programs: it neither
// asks for compression nor undoes it, and keeps as many connections as a package manager opens.
func (p Policy) Relay() *Transport {
	t := p.transport()
	for _, pool := range []*http.Transport{t.direct, t.proxied} {
		pool.DisableCompression = true
		pool.MaxIdleConnsPerHost = pool.MaxIdleConns
		// Those programs may leave answers unread, and dials outlive the requests that began them.
		pool.HTTP2.MaxReceiveBufferPerStream = 512 << 10
		pool.MaxConnsPerHost = 256
	}
	return t
}

func (p Policy) transport() *Transport {
	t := &Transport{policy: p, direct: newTransport(p.dial), proxied: newTransport(p.net().DialContext)}
	t.proxied.Proxy = p.net().Proxy
	return t
}

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:            dial,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // or retries reuse a dead connection
		MaxIdleConns:           100,
		IdleConnTimeout:        90 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// Transport keeps two pools, because the proxy is the operator's choice and may be private: were
// its address excused in one dialer, a tenant could name it as a target.
type Transport struct {
	policy          Policy
	direct, proxied *http.Transport
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	proxy, err := t.policy.proxyFor(r)
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	if proxy != nil {
		return t.proxied.RoundTrip(r)
	}
	return t.direct.RoundTrip(r)
}

// CloseIdleConnections empties both pools.
func (t *Transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}

func (p Policy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := p.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var first error
	for _, addr := range addrs {
		attempt, cancel := context.WithTimeout(ctx, max(dialTimeout/time.Duration(len(addrs)), minDialTimeout))
		conn, err := p.net().DialContext(attempt, network, net.JoinHostPort(addr.String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// checkRedirect is stricter than net/http, which on another origin drops only the headers that it
// knows to be credentials, and sends the body again.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if from, to := origin(via[0].URL), origin(next.URL); from != to {
		return &RedirectError{From: from, To: to}
	}
	if len(via) > maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}

func origin(u *url.URL) string {
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
