package relay

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

var (
	// listing is all that the control plane may ask of a tool server. Only a Run calls a tool.
	listing = []string{"server/discover", "initialize", "notifications/initialized", "notifications/cancelled", "tools/list"}
	// steering matches the headers that could make a request another than the one that was checked.
	// The rest pass, since a server's secret may go in any.
	steering = regexp.MustCompile(`(?i)override|original|rewrite|forwarded|^x-.*method`)

	errNotListing = errors.New("it is not a part of listing a tool server's tools")
)

// admitListing says why a request to a tool server, made from call, must not be sent.
func (b Bounds) admitListing(r *http.Request, call *runnerv1.ForgeCall) error {
	origin := &url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}
	if origin.String() != call.GetForge() || r.URL.User != nil || climbs(r.URL) {
		return errNotListing
	}
	if err := b.CheckToolServer(origin.String()); err != nil {
		return err
	}
	switch r.Method {
	case http.MethodGet:
		if strings.HasPrefix(r.URL.Path, "/.well-known/oauth-protected-resource") {
			return nil
		}
	case http.MethodPost:
		// Not a struct, whose fields would match in any letter case where the server's do not.
		var message map[string]json.RawMessage
		if json.Unmarshal(call.GetBody(), &message) == nil && slices.Contains(listing, strings.Trim(string(message["method"]), `"`)) {
			return nil
		}
	}
	// That includes the DELETE that would end the session, since it could as well delete something else.
	return errNotListing
}
