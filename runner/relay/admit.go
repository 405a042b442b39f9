package relay

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/giturl"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// Bounds are the Runner's --only-repo and --only-host.
type Bounds struct {
	// Only is empty if there is no --only-repo.
	Only []*url.URL
	// Check says why they do not allow the repository at an address.
	Check func(repository string) error
	// CheckToolServer says why they do not allow the tool server at an address.
	CheckToolServer func(address string) error
}

var (
	apiRoot = regexp.MustCompile(`^api/(v[134]/)?`)
	// GitHub and Gitea spell a repository as two segments, and GitLab as one.
	namedRepository    = regexp.MustCompile(`^(?:repos/([\w.-]+/[\w.-]+)|projects/((?:[\w.+-]|%2E)+(?:%2F(?:[\w.+-]|%2E)+)+))(?:/|$)`)
	numberedRepository = regexp.MustCompile(`^(repositories|projects)/\d+(/|$)`)
	// accounts are for who the credential is, who is in a group, and a GitHub App's tokens.
	accounts = regexp.MustCompile(`^(GET (app|version|user|users(/[^/]+)?|(orgs|groups|teams)/[^/]+/(members|public_members|teams)(/.*)?)|POST app/installations/\d+/access_tokens)$`)
	// endsDraft is all that devboxes asks of GraphQL, in which a path names no repository.
	endsDraft = regexp.MustCompile(`^\{"query":"mutation[\w $:!()]*\{ *markPullRequestReadyForReview\([\w $:{}]*\)[\w {}]*","variables":\{"id":"[\w=+/-]+"\}\}\s*$`)

	errNotAPI  = errors.New("it is not for a part of the forge's API that devboxes uses")
	errUnnamed = errors.New("it names no repository that this Runner's --only-repo allows")
)

// admit says why a request, made from call, must not be sent.
func (b Bounds) admit(r *http.Request, call *runnerv1.ForgeCall) error {
	if call.GetToolServer() {
		return b.admitListing(r, call)
	}
	forge, err := giturl.ParseBase(call.GetForge())
	if err != nil {
		return err
	}
	route, ok := apiRoute(forge, r.URL)
	if !ok {
		return errNotAPI
	}
	if named := namedRepository.FindStringSubmatch(route); named != nil {
		name, _ := url.PathUnescape(named[1] + named[2]) // the pattern allows no bad escape
		return b.Check(forge.String() + "/" + name)
	}
	forgeAllowed := len(b.Only) == 0 || slices.ContainsFunc(b.Only, func(base *url.URL) bool { return base.Scheme == forge.Scheme && base.Host == forge.Host })
	switch asked := r.Method + " " + route; {
	case numberedRepository.MatchString(route):
		ok = len(b.Only) == 0
	case asked == "POST graphql":
		ok = len(b.Only) == 0 || forgeAllowed && r.URL.RawQuery == "" && endsDraft.Match(call.GetBody())
	case accounts.MatchString(asked):
		ok = forgeAllowed
	default:
		return errNotAPI
	}
	if !ok {
		return errUnnamed
	}
	return nil
}

// apiRoute returns the escaped path of a target from the root of a forge's API, if it lies there
// however a server reads it.
func apiRoute(forge, target *url.URL) (string, bool) {
	route, under := strings.CutPrefix(target.EscapedPath(), forge.EscapedPath()+"/")
	if climbs(target) || !under || target.Scheme != forge.Scheme || target.User != nil {
		return "", false
	}
	if target.Host == "api."+forge.Host {
		return route, forge.Host == "github.com" || strings.HasSuffix(forge.Host, ".ghe.com")
	}
	root := apiRoot.FindString(route)
	return route[len(root):], root != "" && target.Host == forge.Host
}

// climbs reports whether some server could read a path as one outside the folder that it starts in.
func climbs(target *url.URL) bool {
	return strings.ContainsAny(target.Path, `\;`) || slices.ContainsFunc(strings.Split(target.Path, "/"), func(s string) bool { return s == "." || s == ".." })
}
