package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/devboxes/devboxes/internal/hosts"
)

// proxyResolves is the variable, set beside HTTPS_PROXY, that leaves it to the proxy where names may lead.
const proxyResolves = "DEVBOXES_PROXY_RESOLVES"

// maxProxyAnswer bounds the headers of a proxy's answer to CONNECT.
const maxProxyAnswer = 16 << 10

// Conn is a connection whose sending half can end first.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Dial connects to a host that p allows. If the machine's HTTPS_PROXY and NO_PROXY say so, it asks
// that proxy for a tunnel, with the same check as HTTPClient. ctx bounds only the connecting.
func (p Policy) Dial(ctx context.Context, host string, port uint16) (Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	proxy, err := p.proxyFor((&http.Request{URL: &url.URL{Scheme: "https", Host: address}}).WithContext(ctx))
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if proxy == nil {
		conn, err = p.dial(ctx, "tcp", address)
	} else if conn, err = p.tunnel(ctx, proxy, address); err != nil {
		err = fmt.Errorf("the proxy at %s: %w", proxy.Host, err)
	}
	if err != nil {
		return nil, err
	}
	return conn.(Conn), nil // TCP or TLS
}

// proxyFor returns the proxy that carries r, if any, once it has checked r's target.
func (p Policy) proxyFor(r *http.Request) (*url.URL, error) {
	host := r.URL.Hostname()
	if IsLoopbackHost(host) { // a proxy would take it for its own loopback
		return nil, nil
	}
	proxy, err := p.net().Proxy(r)
	if err != nil || proxy == nil {
		return nil, err
	}
	if leftToProxy(host) {
		return proxy, nil
	}
	addrs, err := p.lookup(r.Context(), host)
	if _, ok := errors.AsType[*net.DNSError](err); ok && isFullName(host) {
		return nil, fmt.Errorf("%w; if only the proxy can resolve names, set %s=true", err, proxyResolves)
	} else if err != nil {
		return nil, err
	}
	for _, addr := range addrs { // the proxy may pick any of them
		if !p.allows(host, addr) {
			return nil, &RefusedError{Host: host, Addr: addr}
		}
	}
	return proxy, nil
}

// ProxyResolves reports whether u goes to the machine's proxy with no need to Resolve its host.
func (p Policy) ProxyResolves(u *url.URL) bool {
	proxy, _ := p.net().Proxy(&http.Request{URL: u}) // nil on an error
	return proxy != nil && leftToProxy(u.Hostname())
}

// leftToProxy takes the operator's word, and not a failed lookup: whoever owns a name can make that fail.
func leftToProxy(host string) bool {
	trusted, _ := strconv.ParseBool(os.Getenv(proxyResolves))
	return trusted && isFullName(host)
}

// isFullName is false of an address in any spelling, and of a name that a search domain would complete.
func isFullName(host string) bool {
	host = strings.TrimSuffix(host, ".")
	pattern, err := hosts.Parse(host)
	return err == nil && hosts.ValidName(host) && !pattern.IsLocal() && strings.Contains(host, ".")
}

func (p Policy) tunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	defaultPort, ok := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	if !ok {
		return nil, errors.New("HTTPS_PROXY must start with http:// or https://")
	}
	raw, err := p.net().DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	conn := raw
	if proxy.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: proxy.Hostname()})
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	err = connect(conn, proxy.User, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	answer := bufio.NewReader(byteReader{io.LimitReader(conn, maxProxyAnswer)})
	response, err := http.ReadResponse(answer, request) //nolint:bodyclose // what follows is the tunnel, which Close would drain
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// byteReader keeps a buffer from reading ahead, into the greeting of a server that speaks first.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
