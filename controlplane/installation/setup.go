package installation

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/githubapp"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/review"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxAppName is GitHub's limit.
	maxAppName = 34

	clientSecretPlace  = "client secret of the shared App"
	webhookSecretPlace = "webhook secret of the shared App"
)

// setup is one trip to GitHub. Its state works until the trip succeeds, so a refusal can be mended.
type setup struct {
	db.GetAppSetupRow
	state string
}

func errNoSetup() error {
	return refuse.NotFound("this link has been used, is over an hour old, or is someone else's; get your own from `devboxes app create` or `devboxes app bind ACCOUNT`")
}

func (s *Service) find(ctx context.Context, state string) (setup, error) {
	row, err := s.Store.GetAppSetup(ctx, digest(state))
	if db.Missing(err) {
		err = errNoSetup()
	}
	return setup{row, state}, err
}

// own returns a setup only to the person who began it, in the Organization that it is for.
func (s *Service) own(ctx context.Context, state string) (setup, error) {
	found, err := s.find(ctx, state)
	if caller := access.From(ctx); err == nil && (found.OrganizationID.UUID != caller.Organization || found.PersonID != caller.Person) {
		err = errNoSetup()
	}
	return found, err
}

// end does a setup's last step, once.
func (s *Service) end(ctx context.Context, at setup, store func(db.Tx) error) error {
	return s.Store.InTx(ctx, func(tx db.Tx) error {
		if ended, err := tx.EndAppSetup(ctx, at.Digest); err != nil {
			return err
		} else if ended == 0 {
			return errNoSetup()
		}
		return store(tx)
	})
}

// ResumeAppSetup implements app.resume.
func (s *Service) ResumeAppSetup(ctx context.Context, req *v1.ResumeAppSetupRequest) (*v1.ResumeAppSetupResponse, error) {
	at, err := s.own(ctx, req.GetState())
	if err != nil {
		return nil, err
	}
	if at.Kind != db.AppSetupKindBinding {
		return s.manifest(at), nil
	}
	client, err := s.oauth(ctx, at)
	return &v1.ResumeAppSetupResponse{NextUrl: client.AuthorizePage(at.state), InstallUrl: client.InstallPage() + "?state=" + url.QueryEscape(at.state)}, err
}

func (s *Service) manifest(at setup) *v1.ResumeAppSetupResponse {
	name := strings.TrimSpace("devboxes " + at.Organization)
	m := githubapp.Manifest{
		Name: name[:min(len(name), maxAppName)], Home: s.URL, Redirect: s.URL + finishPath, Webhook: s.URL + review.WebhookPath + at.WebhookID.String(),
	}
	if at.Kind == db.AppSetupKindShared {
		m.Public, m.Setup, m.Callbacks, m.Webhook = true, s.URL+setupPath, []string{s.URL + finishPath}, s.URL+webhookPath
	}
	action, manifest := githubapp.App{Site: at.URL}.Form(m, at.Account, at.state)
	return &v1.ResumeAppSetupResponse{NextUrl: action, Manifest: manifest}
}

func (s *Service) oauth(ctx context.Context, at setup) (githubapp.OAuth, error) {
	app, err := s.Store.GetSharedApp(ctx)
	if err != nil {
		return githubapp.OAuth{}, err
	}
	secret, err := s.Key.Open(app.SealedClientSecret, clientSecretPlace)
	return githubapp.OAuth{
		App:      githubapp.App{Site: app.URL, ID: app.ID, Slug: app.Slug, HTTP: s.HTTP},
		ClientID: app.ClientID, ClientSecret: string(secret), Callback: s.URL + finishPath, Verifier: at.Verifier,
	}, err
}

// FinishAppSetup implements app.finish.
func (s *Service) FinishAppSetup(ctx context.Context, req *v1.FinishAppSetupRequest) (*v1.FinishAppSetupResponse, error) {
	at, err := s.own(ctx, req.GetState())
	if err != nil {
		return nil, err
	}
	if at.Kind == db.AppSetupKindBinding {
		return s.bind(ctx, at, req.GetCode())
	}
	app := githubapp.App{Site: at.URL, HTTP: s.HTTP}
	created, err := app.Convert(ctx, req.GetCode())
	if err != nil {
		return nil, fromGitHub(err)
	}
	app.ID, app.Slug = created.ID, created.Slug
	res := &v1.FinishAppSetupResponse{InstallUrl: app.InstallPage()}
	err = s.end(ctx, at, func(tx db.Tx) (err error) {
		res.Forge, err = s.Forges.UseApp(ctx, tx, at.OrganizationID.UUID, app, created.Key)
		if err != nil || created.WebhookSecret == "" || !app.Reaches(s.URL) {
			return err
		}
		return review.ReplaceWebhook(ctx, tx, s.Key, db.Webhook{ID: at.WebhookID, OrganizationID: at.OrganizationID.UUID, ForgeURL: at.URL}, created.WebhookSecret)
	})
	return res, err
}

func (s *Service) bind(ctx context.Context, at setup, code string) (*v1.FinishAppSetupResponse, error) {
	client, err := s.oauth(ctx, at)
	if err != nil {
		return nil, err
	}
	proof, err := client.Prove(ctx, code, at.Account)
	if err != nil {
		return nil, fromGitHub(err)
	}
	organization, res := at.OrganizationID.UUID, &v1.FinishAppSetupResponse{InstallUrl: client.InstallPage()}
	err = s.end(ctx, at, func(tx db.Tx) (err error) {
		if res.Forge, err = s.Forges.UseSharedApp(ctx, tx, organization, client.App); err != nil {
			return err
		}
		if err := tx.ClearInstallation(ctx, organization, proof.Installation, proof.Account); err != nil {
			return err
		}
		row, err := tx.BindInstallation(ctx, db.BindInstallationParams{
			ID: proof.Installation, AppID: client.ID, OrganizationID: organization, ForgeURL: client.Site, Account: proof.Account, ProvedBy: proof.User,
		})
		if db.Missing(err) {
			return refuse.Exists("another Organization has bound the installation on %s; unbind it there, or uninstall the App on GitHub and install it again", proof.Account)
		}
		res.Installation = show(row)
		return err
	})
	return res, err
}

// finishShared stores the operator's App in place of any other, whose installations go with it.
func (s *Service) finishShared(ctx context.Context, at setup, code string) (slug string, err error) {
	created, err := githubapp.App{Site: at.URL, HTTP: s.HTTP}.Convert(ctx, code)
	if err != nil {
		return "", fromGitHub(err)
	}
	return created.Slug, s.end(ctx, at, func(tx db.Tx) error {
		if err := tx.DeleteSharedApp(ctx); err != nil {
			return err
		}
		return tx.CreateSharedApp(ctx, db.CreateSharedAppParams{
			ID: created.ID, URL: at.URL, Slug: created.Slug, ClientID: created.ClientID,
			SealedKey:           s.Key.Seal([]byte(created.Key), publish.SharedAppPlace),
			SealedClientSecret:  s.Key.Seal([]byte(created.ClientSecret), clientSecretPlace),
			SealedWebhookSecret: s.Key.Seal([]byte(created.WebhookSecret), webhookSecretPlace),
		})
	})
}

func fromGitHub(err error) error {
	if failure, ok := errors.AsType[*forge.Error](err); ok {
		return refuse.NotReady("%s", failure.Message)
	}
	return err
}
