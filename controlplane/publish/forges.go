// Package publish turns a pushed commit into a pull request, and keeps the credentials for forges.
package publish

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/gitea"
	"github.com/devboxes/devboxes/controlplane/forge/github"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/seal"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// oneWord is what git and a forge's API can both send in a header.
var oneWord = regexp.MustCompile(`^[!-~]+$`)

// Forges serves ForgeService, and finds the forge of a repository.
type Forges struct {
	Store *db.Store
	Key   seal.Key
	Hub   *wake.Hub
	// HTTP reaches only what the control plane's configuration allows.
	HTTP *http.Client
}

// AddForge implements forge.add. The forge is not called, since only a Runner may be able to reach it.
func (f *Forges) AddForge(ctx context.Context, req *v1.AddForgeRequest) (*v1.AddForgeResponse, error) {
	caller, added, token := access.From(ctx), req.GetForge(), strings.TrimSpace(strings.TrimPrefix(req.GetToken(), "\ufeff"))
	if added.GetUrl() == "" && added.GetKind() != v1.ForgeKind_FORGE_KIND_GITHUB {
		return nil, refuse.Invalid("the forge needs its address; give it with --url")
	}
	base, err := forgeURL(cmp.Or(added.GetUrl(), "https://github.com"))
	if err != nil {
		return nil, err
	}
	if err := caller.CheckLocal(egress.IsLoopbackHost(base.Hostname())); err != nil {
		return nil, err
	}
	added.Url, added.Username = base.String(), cmp.Or(strings.TrimSpace(added.GetUsername()), "x-access-token")
	if !oneWord.MatchString(token) {
		return nil, refuse.Invalid("the token is blank, or has a space, a line break or a character outside ASCII; copy the token again, alone")
	}
	if strings.ContainsFunc(added.GetUsername(), func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return nil, refuse.Invalid("the user name has a colon or a control character in it; give the name alone, and the token on stdin")
	}
	return &v1.AddForgeResponse{Forge: added}, f.Store.SetForge(ctx, db.SetForgeParams{
		OrganizationID: caller.Organization, URL: added.GetUrl(), Kind: int32(added.GetKind()), Username: added.GetUsername(),
		SealedToken: f.Key.Seal([]byte(token), place(caller.Organization, added.GetUrl())),
	})
}

// ListForges implements forge.list.
func (f *Forges) ListForges(ctx context.Context, _ *v1.ListForgesRequest) (*v1.ListForgesResponse, error) {
	rows, err := f.Store.ListForges(ctx, access.From(ctx).Organization)
	res := &v1.ListForgesResponse{}
	for _, row := range rows {
		res.Forges = append(res.Forges, &v1.Forge{Kind: v1.ForgeKind(row.Kind), Url: row.URL, Username: row.Username})
	}
	return res, err
}

// DeleteForge implements forge.delete.
func (f *Forges) DeleteForge(ctx context.Context, req *v1.DeleteForgeRequest) (*v1.DeleteForgeResponse, error) {
	base, err := forgeURL(req.GetUrl())
	if err != nil {
		return nil, err
	}
	deleted, err := f.Store.DeleteForge(ctx, access.From(ctx).Organization, base.String())
	if err == nil && deleted == 0 {
		err = refuse.NotFound("there is no forge at %s; `devboxes forge list` shows them", base)
	}
	return &v1.DeleteForgeResponse{}, err
}

// forgeURL returns the address of a forge's pages, given that or its API's.
func forgeURL(text string) (*url.URL, error) {
	base, err := giturl.ParseBase(text)
	if err != nil {
		return nil, refuse.Invalid("%v", err)
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/api/v3"), "/api/v1")
	if base.Host == "api.github.com" || base.Host == "www.github.com" || base.Host == "github.com" {
		return &url.URL{Scheme: "https", Host: "github.com"}, nil
	}
	return base, nil
}

// Home is where a repository lives, and the credential for it. Both may be absent.
type Home struct {
	Username, Token string
	// url is the forge's.
	url string
	// Forge is nil where no pull request can be opened.
	Forge forge.Forge
	// Repository is its "owner/name" there.
	Repository string
}

// Home finds a repository's forge: the one with the longest URL that it lies under.
func (f *Forges) Home(ctx context.Context, q *db.Queries, organization uuid.UUID, repository string) (Home, error) {
	rows, err := q.ListForges(ctx, organization)
	if err != nil {
		return Home{}, err
	}
	return f.homeAmong(rows, repository)
}

// Equip gives each of an Assignment's remotes its credential, and lists every forge: with its
// token only if a remote or a readable repository lives there.
func (f *Forges) Equip(ctx context.Context, q *db.Queries, organization uuid.UUID, a *runnerv1.Assignment) error {
	rows, err := q.ListForges(ctx, organization)
	if err != nil {
		return err
	}
	byURL := map[string]*runnerv1.ForgeAccess{}
	for _, row := range rows {
		byURL[row.URL] = &runnerv1.ForgeAccess{Url: row.URL}
		a.Forges = append(a.Forges, byURL[row.URL])
	}
	grant := func(repository string) (Home, error) {
		home, err := f.homeAmong(rows, repository)
		if at := byURL[home.url]; at != nil {
			at.Username, at.Token, at.Repositories = home.Username, home.Token, append(at.Repositories, repository)
		}
		return home, err
	}
	for _, repository := range a.GetWorkspace().GetReadableRepositories() {
		if _, err := grant(repository); err != nil {
			return err
		}
	}
	for _, remote := range a.GetRemotes() {
		home, err := grant(remote.GetRepository().GetUrl())
		if err != nil {
			return err
		}
		remote.Username, remote.Token = home.Username, home.Token
	}
	return nil
}

func (f *Forges) homeAmong(rows []db.Forge, repository string) (Home, error) {
	address, err := giturl.Parse(repository)
	if err != nil {
		return Home{}, refuse.NotReady("%v", err)
	}
	var best db.Forge
	var home Home
	for _, row := range rows {
		if name, ok := address.Under(row.URL); ok && len(row.URL) > len(best.URL) {
			best, home = row, Home{Username: row.Username, url: row.URL, Repository: name}
		}
	}
	if best.URL == "" {
		return Home{}, nil
	}
	token, err := f.Key.Open(best.SealedToken, place(best.OrganizationID, best.URL))
	if err != nil {
		return Home{}, refuse.NotReady("the token for %s cannot be decrypted; add it again with `devboxes forge add`", best.URL)
	}
	home.Token = string(token)
	switch v1.ForgeKind(best.Kind) {
	case v1.ForgeKind_FORGE_KIND_GITHUB:
		home.Forge, err = github.New(best.URL, home.Token, f.HTTP)
	case v1.ForgeKind_FORGE_KIND_GITEA:
		home.Forge, err = gitea.New(best.URL, home.Token, f.HTTP)
	}
	if err != nil {
		return Home{}, refuse.NotReady("%v", err)
	}
	return home, nil
}

// withPullRequests is Home for a repository that had a forge when it was pushed to.
func (f *Forges) withPullRequests(ctx context.Context, organization uuid.UUID, repository string) (Home, error) {
	home, err := f.Home(ctx, f.Store.Queries, organization, repository)
	if err == nil && home.Forge == nil {
		err = refuse.NotReady("the repository's forge was deleted; add it again with `devboxes forge add`")
	}
	return home, err
}

func place(organization uuid.UUID, url string) string {
	return fmt.Sprintf("forge %s %s", organization, url)
}
