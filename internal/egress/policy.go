// Package egress decides where a connection may go when a tenant chose its address. Names are
// judged by what they resolve to, and only the addresses that were judged are dialled.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Policy is what a machine's own configuration allows. The zero value allows public addresses alone.
type Policy struct {
	// Local marks one person's own machine. It adds the private ranges, and loopback for a host
	// written as such (see IsLoopbackHost): anyone can point a name of their own at 127.0.0.1.
	Local bool
	// Networks are allowed whatever their kind.
	Networks []netip.Prefix

	network Network // nil is the machine's own
}

// Public returns p without what the machine's configuration adds.
func (p Policy) Public() Policy { return Policy{network: p.network} }

// RefusedError says that a host leads to an address that the Policy does not allow.
type RefusedError struct {
	Host string
	Addr netip.Addr
}

func (e *RefusedError) Error() string {
	addr := destination(e.Addr)
	fix := "--allow-network " + netip.PrefixFrom(addr, addr.BitLen()).String()
	if (Policy{Local: true}).allows(e.Host, e.Addr) {
		fix += " or, on your own computer, --allow-local"
	}
	return fmt.Sprintf("%s leads to %s, a %s address: to allow it, start the server or Runner that connects with %s",
		e.Host, addr, classify(addr), fix)
}

// Resolve returns the allowed addresses of host, which is a name or an address with no port, or a
// *RefusedError if it has none. Connect to these and not to the name, whose next answer may differ.
func (p Policy) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	addrs, err := p.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	first := addrs[0]
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !p.allows(host, addr) })
	if len(addrs) == 0 {
		return nil, &RefusedError{Host: host, Addr: first}
	}
	return addrs, nil
}

// IsLoopbackHost reports whether host, with no port, is written as loopback: localhost, a name
// under it, an address in 127.0.0.0/8, or ::1. It resolves nothing.
func IsLoopbackHost(host string) bool {
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || underLocalhost(host)
	}
	return addr.IsLoopback()
}

// underLocalhost reports whether RFC 6761 reserves host for loopback. Not every resolver knows.
func underLocalhost(host string) bool {
	return strings.HasSuffix(strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}

// lookup returns at least one address, or an error.
func (p Policy) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	if underLocalhost(host) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	found, err := p.net().LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap()
	}
	return addrs, nil
}

func (p Policy) allows(host string, addr netip.Addr) bool {
	target := destination(addr)
	if slices.ContainsFunc(p.Networks, func(n netip.Prefix) bool { return n.Contains(addr) || n.Contains(target) }) {
		return true
	}
	switch classify(target) {
	case public:
		return true
	case private:
		return p.Local
	case loopback:
		return p.Local && IsLoopbackHost(host)
	default:
		return false
	}
}
