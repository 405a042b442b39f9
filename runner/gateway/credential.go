package gateway

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/hosts"
)

// maxSwaps keeps a request full of short placeholders from growing by a long value each.
const maxSwaps = 16

// Credential is a secret that a sandbox knows only by its placeholder.
type Credential struct {
	// Name is the secret's, for the command that a refusal suggests.
	Name string
	// Host is allowed by having a Credential. With no port, the value goes only to 443. It goes in
	// the clear only to a port that was given and is not 443. A wildcard voids the Credential.
	Host               hosts.Pattern
	Placeholder, Value string
	// Writes widens the swap from GET and HEAD to every request.
	Writes bool
	// TLSOnly keeps the value out of plain HTTP on any port.
	TLSOnly bool
}

// usable puts longer placeholders first, in case one begins with another.
func usable(credentials []Credential) []Credential {
	credentials = slices.DeleteFunc(slices.Clone(credentials), func(c Credential) bool {
		return c.Host.Wildcard() || c.Placeholder == ""
	})
	slices.SortStableFunc(credentials, func(a, b Credential) int { return len(b.Placeholder) - len(a.Placeholder) })
	return credentials
}

func (c Credential) boundTo(name string, port uint16) bool {
	return c.Host.Host() == name && c.Host.Ports()[0] == port
}

// swap puts the origin's values in place of their placeholders.
func (o *origin) swap(r *http.Request) refusal {
	for _, c := range o.credentials {
		reads := onlyReads(r)
		switch found := c.swap(r); {
		case found == 0:
		case found > maxSwaps:
			return refusal(fmt.Sprintf("the request has a secret's placeholder more than %d times", maxSwaps))
		case r.URL.Scheme == "http" && (o.port == httpsPort || c.TLSOnly):
			return "this secret goes only over TLS: use https://"
		case !reads && !c.Writes:
			return refusal(fmt.Sprintf("a secret is sent only with a plain GET or HEAD; to send it with any request, a person can run: devboxes secret set %s --host %s --writes",
				cmp.Or(c.Name, "NAME"), c.Host))
		default:
			askForMaskable(r)
		}
	}
	return ""
}

// swap returns how many placeholders it found, and stops swapping past maxSwaps.
func (c Credential) swap(r *http.Request) (found int) {
	replace := func(s, placeholder, value string) string {
		if found += strings.Count(s, placeholder); found > maxSwaps {
			return s
		}
		return strings.ReplaceAll(s, placeholder, value)
	}
	for name, values := range r.Header {
		for i, value := range values {
			if pair, ok := basicPair(value); ok && name == "Authorization" && strings.Contains(pair, c.Placeholder) {
				values[i] = "Basic " + base64.StdEncoding.EncodeToString([]byte(replace(pair, c.Placeholder, c.Value)))
			} else {
				values[i] = replace(value, c.Placeholder, c.Value)
			}
		}
	}
	r.URL.RawQuery = replace(r.URL.RawQuery, url.QueryEscape(c.Placeholder), url.QueryEscape(c.Value))
	return found
}

// basicPair is more lenient than Request.BasicAuth, since some APIs take a key with no colon.
func basicPair(authorization string) (string, bool) {
	scheme, encoded, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
	return string(pair), err == nil
}
