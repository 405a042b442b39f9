package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxInput = 2048 // room for a pasted URL
	maxName  = 253  // DNS's own limit
)

// No error repeats the input, since a pasted URL may hold a password.
var (
	errEmpty     = errors.New("the host is empty: give a name, such as registry.example.com")
	errTooLong   = fmt.Errorf("the host is longer than %d bytes", maxInput)
	errName      = errors.New("the host is not a valid name: give one HOST or HOST:PORT, such as registry.example.com or db.example.com:5432")
	errPort      = errors.New("the host's port must be a number from 1 to 65535")
	errScheme    = errors.New("only http:// and https:// imply a port: give HOST:PORT")
	errAddress   = errors.New("the host is an IP address, and a sandbox reaches only names: give a name that resolves to it")
	errLocalhost = errors.New("localhost is the sandbox's own: for the Runner's loopback, give a name under it, such as api.localhost:8080")
	errTooWide   = errors.New("the wildcard would allow anyone's server: put it before a domain, such as *.example.com")
	errWildcard  = errors.New("a wildcard must be the whole first label, such as *.example.com")
)

var (
	// Underscores, and hyphens in any place, are outside the standards and in real use.
	labels = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)
	// Resolvers read 127.1 and 0x7f000001 as addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

	international = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())
	schemePorts   = map[string]uint16{"https": 443, "http": 80}
)

// ValidName reports whether name is an ASCII host name with no final dot, and so safe to show.
func ValidName(name string) bool { return len(name) <= maxName && labels.MatchString(name) }

// Parse reads HOST[:PORT], *.HOST[:PORT] or a URL. With no port it means 443 and 80, or the port
// of the URL's scheme.
func Parse(s string) (Pattern, error) {
	s = strings.TrimFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`<>‘’“”\ufeff\u200b", r)
	})
	switch {
	case s == "":
		return Pattern{}, errEmpty
	case len(s) > maxInput:
		return Pattern{}, errTooLong
	}
	scheme, authority := splitURL(s)
	if _, err := netip.ParseAddr(authority); err == nil || strings.HasPrefix(authority, "[") {
		return Pattern{}, errAddress
	}
	name, port, hasPort := strings.Cut(authority, ":")
	p, err := parseName(name)
	if err != nil {
		return Pattern{}, err
	}
	if hasPort {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Pattern{}, errPort
		}
		p.port = uint16(number)
	} else if p.port = schemePorts[scheme]; p.port == 0 && scheme != "" {
		return Pattern{}, errScheme
	}
	return p, nil
}

// splitURL drops a user, path, query and fragment. url.Parse would take HOST:PORT for a scheme.
func splitURL(s string) (scheme, authority string) {
	if before, after, ok := strings.Cut(s, "://"); ok && !strings.ContainsAny(before, "/?#") {
		scheme, s = strings.ToLower(before), after
	}
	if end := strings.IndexAny(s, `/?#\`); end >= 0 {
		s = s[:end]
	}
	return scheme, s[strings.LastIndex(s, "@")+1:]
}

func parseName(name string) (Pattern, error) {
	if name == "*" {
		return Pattern{}, errTooWide
	}
	name, wildcard := strings.CutPrefix(name, "*.")
	host, err := international.ToASCII(name)
	host = strings.TrimSuffix(host, ".")
	switch {
	case strings.Contains(name, "*"), strings.HasPrefix(name, "."):
		return Pattern{}, errWildcard
	case err != nil || !utf8.ValidString(name) || !ValidName(host):
		return Pattern{}, errName
	case endsInNumber.MatchString(host):
		return Pattern{}, errAddress
	case host == "localhost":
		return Pattern{}, errLocalhost
	case wildcard && !strings.Contains(host, "."):
		return Pattern{}, errTooWide
	}
	return Pattern{host: host, wildcard: wildcard}, nil
}
