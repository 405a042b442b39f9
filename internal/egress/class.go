package egress

import (
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"
)

// A class is a kind of address, named as a refusal reads.
type class string

const (
	public    class = "public"
	private   class = "private"
	loopback  class = "loopback"
	linkLocal class = "link-local"
	metadata  class = "cloud metadata"
	reserved  class = "reserved" // the rest of IANA's special-purpose registries, and multicast
)

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")

	// Most clouds hand out a machine's credentials at a link-local address. These two would
	// otherwise pass for private (AWS over IPv6) and public (Azure).
	metadataAddrs = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("168.63.129.16")}
)

// destination returns where packets for addr end up: the IPv4 address that it wraps, if any.
func destination(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	bytes := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr
}

// classify takes an address from destination.
func classify(addr netip.Addr) class {
	within := func(prefix netip.Prefix) bool { return prefix.Contains(addr) }
	switch {
	case slices.Contains(metadataAddrs, addr):
		return metadata
	case addr.IsLoopback():
		return loopback
	case addr.IsPrivate():
		return private
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case addr.Is4() && !slices.ContainsFunc(ssrf.IPv4DeniedPrefixes, within),
		within(ssrf.IPv6GlobalUnicast) && !slices.ContainsFunc(ssrf.IPv6DeniedPrefixes, within):
		return public
	}
	return reserved
}
