package secret

import (
	"strings"
	"unicode"

	"github.com/distribution/reference"
	"golang.org/x/net/http/httpguts"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/hosts"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// hostOf returns the one spelling of the host that a secret is bound to, if it is bound.
func hostOf(caller access.Caller, req *v1.SetSecretRequest) (string, error) {
	if req.GetPullUser() != "" {
		return registryOf(req)
	}
	if req.GetHost() == "" {
		if req.GetWrites() {
			return "", refuse.Invalid("--writes is about requests to a host; name that with --host")
		}
		return "", nil
	}
	host, err := hosts.Parse(req.GetHost())
	switch {
	case err != nil:
		return "", refuse.Invalid("%v", err)
	case host.Wildcard():
		return "", refuse.Invalid("a secret is bound to one host, so --host takes no wildcard")
	case !httpguts.ValidHeaderFieldValue(req.GetValue()):
		return "", refuse.Invalid("a secret with a host travels in a request's header, so it cannot hold a line break or a control character")
	}
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(req.GetHost())), "https://") {
		return "https://" + host.String(), caller.CheckLocal(host.IsLocal()) // kept, as it forbids plain HTTP
	}
	return host.String(), caller.CheckLocal(host.IsLocal())
}

// registryOf returns an image registry as Docker spells it, given that, its URL or one of its images.
func registryOf(req *v1.SetSecretRequest) (string, error) {
	text := strings.ToLower(strings.TrimSpace(req.GetHost()))
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "http://"), "/")
	named, err := reference.ParseNormalizedNamed(host + "/team/image")
	switch {
	case err != nil || reference.Path(named) != "team/image":
		return "", refuse.Invalid("--pull-user needs --host to be a registry, as it starts an image's full name: registry.example.com, for one")
	case req.GetWrites():
		return "", refuse.Invalid("a password for pulling images is never sent from a sandbox, so it takes no --writes")
	case strings.ContainsFunc(req.GetPullUser(), func(r rune) bool { return r == ':' || unicode.IsControl(r) }):
		return "", refuse.Invalid("--pull-user has a colon or a control character in it; give the name alone, and the password on stdin")
	}
	return reference.Domain(named), nil
}
