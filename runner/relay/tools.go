package relay

import (
	"bytes"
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
		if slices.Contains(listing, methodOf(call.GetBody())) {
			return nil
		}
	}
	// That includes the DELETE that would end the session, since it could as well delete something else.
	return errNotListing
}

// methodOf returns the method of a JSON-RPC request that every server reads alike, or else "".
// Servers differ on a key that comes twice or in another letter case, and some other API could
// act on a key that is not JSON-RPC's.
func methodOf(body []byte) (method string) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if opening, _ := decoder.Token(); opening != json.Delim('{') || !json.Valid(body) {
		return ""
	}
	unseen := map[json.Token]bool{"jsonrpc": true, "id": true, "method": true, "params": true}
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if !unseen[key] || decoder.Decode(&value) != nil || key == "method" && json.Unmarshal(value, &method) != nil {
			return ""
		}
		delete(unseen, key)
	}
	return method
}
