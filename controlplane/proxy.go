package controlplane

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// behind takes a request's address from X-Forwarded-For, as far as trusted proxies wrote it.
// Whatever stands further left is the client's own claim.
func behind(proxies []netip.Prefix, next http.Handler) http.Handler {
	trusted := func(address netip.Addr) bool {
		return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(address.Unmap()) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			address, err := parseHop(strings.TrimSpace(hop))
			if err != nil || !trusted(peer.Addr()) {
				break
			}
			peer = netip.AddrPortFrom(address, 0)
			r.RemoteAddr = peer.String()
		}
		next.ServeHTTP(w, r)
	})
}

// parseHop drops the port that some proxies write.
func parseHop(hop string) (netip.Addr, error) {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return withPort.Addr(), nil
	}
	return netip.ParseAddr(hop)
}
