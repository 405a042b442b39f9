package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/mask"
)

const (
	forgeNotHTTP  refusal = "a forge is reached only over HTTP or HTTPS, and not SSH: use the repository's https:// address"
	forgePush     refusal = "a sandbox cannot push: commit the work, and a publish step pushes it"
	forgeWrite    refusal = "a forge can only be read from a sandbox: GET, HEAD, git fetch and LFS downloads"
	forgeOverride refusal = "a forge can only be read from a sandbox, so a request may not override its method or upgrade its connection"
	forgeUnlisted refusal = "the forge wants a sign-in, and its token is added only for the Project's repositories and those listed for reading"
)

var (
	// signIns are the headers by which forges know a user.
	signIns = []string{"Authorization", "Cookie", "Private-Token", "Job-Token", "Deploy-Token"}
	// rereadings could make a request another than the one that was checked: Connection names headers to drop.
	rereadings = []string{"Connection", "X-Original-Url", "X-Rewrite-Url", "Sudo"}
)

// Forge is a host of repositories, which a sandbox may read and never write to.
type Forge struct {
	URL *url.URL // as from giturl.ParseBase
	// Token, if any, is added to git and LFS reads of Repositories, and to nothing else.
	Username, Token string
	Repositories    []giturl.URL
	// Issue, if set, gives the token for one of Repositories in place of Token, for each request.
	Issue func(ctx context.Context, repository giturl.URL) (token string, err error)
}

// A signer is a forge whose token a request has earned, for one repository.
type signer struct {
	Forge
	repository giturl.URL
}

// owns reports whether a host is one of the forge's. Every port is, since SSH may be on any.
func (f Forge) owns(name string, port uint16) bool {
	own := f.URL.Hostname()
	switch {
	case name == own:
		return true
	case egress.IsLoopbackHost(own): // which has many names, and other servers on other ports
		return egress.IsLoopbackHost(name) && port == f.port()
	case own == "github.com" && strings.HasSuffix(name, ".githubusercontent.com"):
		return true
	}
	// A forge under a path shares its domain with other sites.
	return strings.Trim(f.URL.Path, "/") == "" && strings.HasSuffix(name, "."+own)
}

func (f Forge) port() uint16 {
	port, _ := strconv.ParseUint(f.URL.Port(), 10, 16) // 0 if there is none
	return cmp.Or(uint16(port), defaultPort(f.URL.Scheme))
}

// repository returns "owner/name" if a clone's path on that host could be a repository's. An API
// takes a file's name last, and the file could be named git-upload-pack.
func (f Forge) repository(name, path string) (string, bool) {
	own := f.URL.Hostname()
	if name != own && name != "gist."+own && !egress.IsLoopbackHost(name) {
		return "", false
	}
	path, ok := strings.CutPrefix(strings.ToLower(path), strings.ToLower(strings.TrimSuffix(f.URL.Path, "/"))+"/")
	if !ok || strings.HasPrefix(path, "api/") || strings.Contains("/"+path, "/-/") {
		return "", false
	}
	return strings.TrimSuffix(path, ".git"), true
}

// signerFor returns nil unless the token may go to an origin, to read a repository.
func (f Forge) signerFor(o *origin, scheme, repository string) *signer {
	if f.Token == "" && f.Issue == nil || scheme != f.URL.Scheme || o.name != f.URL.Hostname() || o.port != f.port() {
		return nil
	}
	for _, listed := range f.Repositories {
		if name, ok := listed.Under(f.URL.String()); ok && strings.EqualFold(name, repository) {
			return &signer{f, listed}
		}
	}
	return nil
}

func (f Forge) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(cmp.Or(f.Username, giturl.DefaultUser) + ":" + f.Token))
}

// sign adds the token to r, and returns the origin to carry r: one that knows that token's echo.
func (o *origin) sign(r *http.Request, s signer) (_ *origin, err error) {
	if s.Issue != nil {
		if s.Token, err = s.Issue(r.Context(), s.repository); err != nil {
			return o, err
		}
		knowing := *o
		knowing.masker = sync.OnceValue(func() *mask.Masker { return o.gateway.newMasker(s.Forge) })
		o = &knowing
	}
	r.Header.Set("Authorization", "Basic "+s.basic())
	// Gitea and GitLab repeat that header in their answer to a batch, which must be fit to mask.
	if parseGitRead(r).kind == lfsBatch {
		askForMaskable(r)
	}
	return o, nil
}

// admitToForge refuses all but reads, and returns the forge whose token the request has earned.
func (o *origin) admitToForge(r *http.Request) (earned *signer, why refusal) {
	if !o.isForge() {
		return nil, ""
	}
	read, isGit := parseGitRead(r), false
	for _, forge := range o.forges {
		if repository, ok := forge.repository(o.name, read.repository); ok {
			isGit = true
			earned = cmp.Or(earned, forge.signerFor(o, r.URL.Scheme, repository))
		}
	}
	switch {
	case pushes(r):
		return nil, forgePush
	case upgrades(r) || overridesMethod(r):
		return nil, forgeOverride
	case isGit && read.kind == lfsBatch:
		if why := admitBatch(r); why != "" {
			return nil, why
		}
	case isGit && read.kind == uploadPack:
	case !onlyReads(r) || r.ContentLength != 0:
		return nil, forgeWrite
	}
	for _, name := range rereadings {
		r.Header.Del(name)
	}
	if earned != nil || len(o.credentials) == 0 {
		for _, name := range signIns {
			r.Header.Del(name)
		}
	}
	return earned, ""
}

// checkForgeAnswer explains a private repository's 401, and keeps the token's echo from passing unread.
func (o *origin) checkForgeAnswer(response *http.Response, signed bool) error {
	if !o.isForge() {
		return nil
	}
	switch kind := parseGitRead(response.Request).kind; {
	case signed && kind == lfsBatch && compressed(response.Header):
		return errors.New("the forge compressed its answer to an LFS batch request, unasked")
	case !signed && kind != notGit && len(o.credentials) == 0 && response.StatusCode == http.StatusUnauthorized:
		o.refuse(forgeUnlisted)
	}
	if signed {
		response.Header.Del("Set-Cookie") // a session would stand for the token
	}
	return nil
}
