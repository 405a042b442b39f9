// Package publish turns a pushed commit into a pull request, and keeps the credentials for forges.
package publish

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/githubapp"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/relay"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/seal"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var apiPath = regexp.MustCompile(`/api/v[134]$`)

// Forges serves ForgeService, and finds the forge of a repository.
type Forges struct {
	Store *db.Store
	Key   seal.Key
	// HTTP reaches only what the control plane's configuration allows.
	HTTP  *http.Client
	Relay *relay.Relay

	tokens githubapp.Tokens
}

// ListForges implements forge.list.
func (f *Forges) ListForges(ctx context.Context, _ *v1.ListForgesRequest) (*v1.ListForgesResponse, error) {
	rows, err := f.Store.ListForges(ctx, access.From(ctx).Organization)
	res := &v1.ListForgesResponse{}
	for _, row := range rows {
		res.Forges = append(res.Forges, showForge(row))
	}
	return res, err
}

func showForge(row db.Forge) *v1.Forge {
	shown := &v1.Forge{
		Kind: v1.ForgeKind(row.Kind), Url: row.URL, Username: row.Username, AppId: row.AppID, AppSlug: row.AppSlug,
		ThroughRunner: row.ThroughRunner, Runner: row.Runner, SigningFingerprint: row.SigningFingerprint, SharedApp: row.SharedApp,
	}
	if row.AuthorEmail != "" {
		shown.Author = row.AuthorName + " <" + row.AuthorEmail + ">"
	}
	return shown
}

// DeleteForge implements forge.delete.
func (f *Forges) DeleteForge(ctx context.Context, req *v1.DeleteForgeRequest) (*v1.DeleteForgeResponse, error) {
	base, err := ForgeURL(req.GetUrl())
	if err != nil {
		return nil, err
	}
	deleted, err := f.Store.DeleteForge(ctx, access.From(ctx).Organization, base.String())
	if err == nil && deleted == 0 {
		err = refuse.NotFound("there is no forge at %s; `devboxes forge list` shows them", base)
	}
	return &v1.DeleteForgeResponse{}, err
}

// ForgeURL returns the address of a forge's pages, given that or its API's.
func ForgeURL(text string) (*url.URL, error) {
	base, err := giturl.ParseBase(text)
	if err != nil {
		return nil, refuse.Invalid("%v", err)
	}
	base.Path = apiPath.ReplaceAllString(base.Path, "")
	switch host := strings.TrimPrefix(strings.TrimPrefix(base.Host, "www."), "api."); host {
	case "github.com", "gitlab.com":
		return &url.URL{Scheme: "https", Host: host}, nil
	}
	return base, nil
}
