// Package hosts reads and matches the names that a sandbox may reach.
package hosts

import (
	"slices"
	"strconv"
	"strings"
)

// Pattern is a name, or every name under one, with its ports. Patterns that mean the same are
// equal. The zero Pattern matches nothing.
type Pattern struct {
	host     string
	wildcard bool
	port     uint16 // 0 is the web's two
}

// String returns the one spelling that Parse reads back as p.
func (p Pattern) String() string {
	s := p.host
	if p.wildcard {
		s = "*." + s
	}
	if p.port != 0 {
		s += ":" + strconv.Itoa(int(p.port))
	}
	return s
}

// Wildcard reports whether p stands for the names under Host, at any depth, and not for Host itself.
func (p Pattern) Wildcard() bool { return p.wildcard }

// Host returns the name in lower-case ASCII, with no wildcard, final dot or port.
func (p Pattern) Host() string { return p.host }

// Ports returns the port that was given, or else 443 and 80.
func (p Pattern) Ports() []uint16 {
	if p.port == 0 {
		return []uint16{443, 80}
	}
	return []uint16{p.port}
}

// Matches reports whether p covers a name, in any letter case, on a port.
func (p Pattern) Matches(name string, port uint16) bool {
	return slices.Contains(p.Ports(), port) && p.MatchesName(name)
}

// MatchesName reports whether p covers a name on some port.
func (p Pattern) MatchesName(name string) bool {
	name = strings.TrimSuffix(name, ".")
	if !ValidName(name) {
		return false
	}
	name = strings.ToLower(name)
	if p.wildcard {
		return strings.HasSuffix(name, "."+p.host)
	}
	return name == p.host
}

// IsLocal reports whether p is under .localhost, which leads to the Runner's own loopback.
func (p Pattern) IsLocal() bool { return strings.HasSuffix(p.host, ".localhost") }
