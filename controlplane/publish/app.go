package publish

import (
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/githubapp"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/keyfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// SharedAppPlace is what the shared App's key is sealed for.
const SharedAppPlace = "key of the shared App"

// UseApp makes an App of the Organization's own, whose key is given in PEM, its credential on the App's site.
func (f *Forges) UseApp(ctx context.Context, tx db.Tx, organization uuid.UUID, app githubapp.App, key string) (*v1.Forge, error) {
	return f.useApp(ctx, tx, db.SetForgeAppParams{OrganizationID: organization}, app, key)
}

// UseSharedApp is UseApp for the shared App, whose key is in no Organization's row.
func (f *Forges) UseSharedApp(ctx context.Context, tx db.Tx, organization uuid.UUID, app githubapp.App) (*v1.Forge, error) {
	return f.useApp(ctx, tx, db.SetForgeAppParams{OrganizationID: organization, SharedApp: true}, app, "")
}

func (f *Forges) useApp(ctx context.Context, tx db.Tx, params db.SetForgeAppParams, app githubapp.App, key string) (*v1.Forge, error) {
	params.URL, params.Kind, params.Username = app.Site, int32(v1.ForgeKind_FORGE_KIND_GITHUB), giturl.DefaultUser
	params.AppID, params.AppSlug = app.ID, app.Slug
	params.SealedToken = f.Key.Seal([]byte(key), appPlace(db.Forge{OrganizationID: params.OrganizationID, URL: params.URL}))
	row, err := tx.SetForgeApp(ctx, params)
	return showForge(row), err
}

// app returns the App of a forge that has one. The client is the way to that forge.
func (f *Forges) app(ctx context.Context, q *db.Queries, row db.Forge, client *http.Client) (githubapp.App, error) {
	if row.SharedApp {
		return f.sharedApp(ctx, q, row)
	}
	text, err := f.unseal(row, row.SealedToken, appPlace(row))
	if err != nil {
		return githubapp.App{}, err
	}
	key, err := keyfile.RSA(text)
	return githubapp.App{Site: row.URL, ID: row.AppID, Slug: row.AppSlug, Key: key, HTTP: client}, err
}

// sharedApp returns the shared App, limited to the installations bound to a forge. Neither its
// address nor the way there is the tenant's to choose, as its sign-in is good for every installation.
func (f *Forges) sharedApp(ctx context.Context, q *db.Queries, of db.Forge) (githubapp.App, error) {
	row, err := q.GetSharedApp(ctx)
	if err != nil {
		return githubapp.App{}, err
	}
	text, err := f.Key.Open(row.SealedKey, SharedAppPlace)
	if err != nil {
		return githubapp.App{}, err
	}
	app := githubapp.App{Site: row.URL, ID: row.ID, Slug: row.Slug, HTTP: f.HTTP, Shared: true}
	if app.Key, err = keyfile.RSA(string(text)); err != nil {
		return app, err
	}
	installations, err := q.ListInstallations(ctx, of.OrganizationID)
	for _, installation := range installations {
		if installation.AppID == row.ID && installation.ForgeURL == of.URL { // the App may have been replaced, even by one on another GitHub
			app.Bound = append(app.Bound, installation.ID)
		}
	}
	return app, err
}
