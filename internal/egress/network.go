package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// Network is all that this package asks of the machine, so that tests of the rules send no packet.
type Network interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Proxy(*http.Request) (*url.URL, error)
}

type machine struct {
	*net.Resolver
	*net.Dialer
}

func (machine) Proxy(r *http.Request) (*url.URL, error) { return http.ProxyFromEnvironment(r) }

// On returns p on a stand-in for the machine's network.
func (p Policy) On(n Network) Policy {
	p.network = n
	return p
}

func (p Policy) net() Network {
	if p.network != nil {
		return p.network
	}
	return machine{net.DefaultResolver, &net.Dialer{Timeout: dialTimeout}}
}
