package installation

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const defaultSite = "github.com"

// accountPattern takes a name, a mention or the address of a profile.
var accountPattern = regexp.MustCompile(`^(?:@|(?i:https?://[^/]+/|github\.com/))?([A-Za-z0-9][\w-]{0,99})/?$`)

func accountName(text string) (string, error) {
	parts := accountPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return "", refuse.Invalid("%q is not a GitHub user or organization; give the name that its address ends in", text)
	}
	return parts[1], nil
}

// CreateApp implements app.create.
func (s *Service) CreateApp(ctx context.Context, req *v1.CreateAppRequest) (*v1.CreateAppResponse, error) {
	setup, loopback, err := newApp(db.AppSetupKindOwn, req)
	if err := cmp.Or(err, access.From(ctx).CheckLocal(loopback)); err != nil {
		return nil, err
	}
	link, err := s.beginAs(ctx, setup)
	return &v1.CreateAppResponse{Link: link}, err
}

// CreateSharedApp is for the operator. It returns a link with which anyone can create the shared App, once.
func (s *Service) CreateSharedApp(ctx context.Context, req *v1.CreateAppRequest, replace bool) (string, error) {
	setup, _, err := newApp(db.AppSetupKindShared, req)
	if reason, refused := refuse.Reason(err); refused {
		return "", errors.New(reason)
	}
	if app, err := s.Store.GetSharedApp(ctx); err == nil && !replace {
		return "", fmt.Errorf("the shared App is %s on %s; --replace makes another, which every Organization must then install and bind", app.Slug, app.URL)
	} else if err != nil && !db.Missing(err) {
		return "", err
	}
	return s.begin(ctx, setup)
}

func newApp(kind db.AppSetupKind, req *v1.CreateAppRequest) (setup db.CreateAppSetupParams, loopback bool, err error) {
	site, err := publish.ForgeURL(cmp.Or(req.GetUrl(), defaultSite))
	if err != nil {
		return setup, false, err
	}
	setup.Kind, setup.URL = kind, site.String()
	if req.GetOwner() != "" {
		setup.Account, err = accountName(req.GetOwner())
	}
	return setup, egress.IsLoopbackHost(site.Hostname()), err
}

// BindInstallation implements installation.bind.
func (s *Service) BindInstallation(ctx context.Context, req *v1.BindInstallationRequest) (*v1.BindInstallationResponse, error) {
	account, err := accountName(req.GetName())
	if err != nil {
		return nil, err
	}
	app, err := s.Store.GetSharedApp(ctx)
	if db.Missing(err) {
		err = refuse.NotReady("this control plane shares no GitHub App; create your own with `devboxes app create`, or ask its operator to run `devboxes server github-app`")
	}
	if err != nil {
		return nil, err
	}
	link, err := s.beginAs(ctx, db.CreateAppSetupParams{Kind: db.AppSetupKindBinding, URL: app.URL, Account: account, Verifier: oauth2.GenerateVerifier()})
	return &v1.BindInstallationResponse{Link: link}, err
}

// beginAs begins a setup that only the Caller can go on with.
func (s *Service) beginAs(ctx context.Context, setup db.CreateAppSetupParams) (link string, err error) {
	caller := access.From(ctx)
	setup.OrganizationID, setup.PersonID = uuid.NullUUID{UUID: caller.Organization, Valid: true}, caller.Person
	return s.begin(ctx, setup)
}

func (s *Service) begin(ctx context.Context, setup db.CreateAppSetupParams) (link string, err error) {
	state := rand.Text()
	setup.Digest = digest(state)
	return s.URL + setupPath + "?state=" + state, s.Store.CreateAppSetup(ctx, setup)
}

func digest(state string) []byte {
	sum := sha256.Sum256([]byte(state))
	return sum[:]
}
