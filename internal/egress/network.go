package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// network is all that this package asks of the machine, so that tests of the rules send no packet.
type network interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Proxy(*http.Request) (*url.URL, error)
}

type machine struct {
	*net.Resolver
	*net.Dialer
}

func (machine) Proxy(r *http.Request) (*url.URL, error) { return http.ProxyFromEnvironment(r) }

func (p Policy) net() network {
	if p.network != nil {
		return p.network
	}
	return machine{net.DefaultResolver, &net.Dialer{Timeout: dialTimeout}}
}
