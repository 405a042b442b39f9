package installation

import (
	"cmp"
	"net/http"
	"net/url"

	"connectrpc.com/connect"
	"github.com/a-h/templ"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

// step makes a setup's page. The client acts as the browser's person, and is nil in the operator's
// setup, whose link is its only credential.
type step func(r *http.Request, at setup, client api.AppServiceClient) (templ.Component, error)

func (s *Service) page(show step) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		state := r.URL.Query().Get("state")
		if state == "" { // GitHub sends here whoever installs the shared App from its own pages
			web.Render(w, r, http.StatusOK, web.Notice("One more step", "To give your Organization an installation, run `devboxes app bind ACCOUNT` and open its link."))
			return
		}
		at, err := s.find(r.Context(), state)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		var client api.AppServiceClient
		if at.Kind != db.AppSetupKindShared {
			browser, ok := s.Browser(w, r, at.Organization)
			if !ok {
				return
			}
			client = api.NewAppServiceClient(browser, pipe.URL)
		}
		page, err := show(r, at, client)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		site, _ := url.Parse(at.URL) // as publish.ForgeURL wrote it
		web.Render(w, r, http.StatusOK, page, site.Scheme+"://"+site.Host)
	}
}

func (s *Service) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusBadRequest
	reason, refused := refuse.Reason(err)
	if !refused {
		s.Log.Error("could not set up a GitHub App", "error", err)
		reason = "the control plane failed; its log has the cause"
	}
	if !refused || connect.CodeOf(err) == connect.CodeInternal {
		status = http.StatusInternalServerError
	}
	web.Render(w, r, status, web.Notice("GitHub is not connected", reason))
}

// showSetup is also where GitHub sends the browser after an install. The installation_id that it
// adds is ignored, since anyone can type one.
func (s *Service) showSetup(r *http.Request, at setup, client api.AppServiceClient) (templ.Component, error) {
	if client == nil {
		next := s.manifest(at)
		return web.NewGitHubApp("", at.URL, next.GetNextUrl(), next.GetManifest()), nil
	}
	next, err := client.ResumeAppSetup(r.Context(), &v1.ResumeAppSetupRequest{State: at.state})
	if at.Kind == db.AppSetupKindBinding {
		return web.BindInstallation(at.Organization, at.Account, next.GetInstallUrl(), next.GetNextUrl()), err
	}
	return web.NewGitHubApp(at.Organization, at.URL, next.GetNextUrl(), next.GetManifest()), err
}

func (s *Service) showFinish(r *http.Request, at setup, client api.AppServiceClient) (templ.Component, error) {
	query := r.URL.Query()
	code := query.Get("code")
	if code == "" {
		return nil, refuse.NotReady("GitHub did not agree (%.60q); open the setup's link to try again", cmp.Or(query.Get("error"), "no code"))
	}
	if client == nil {
		slug, err := s.finishShared(r.Context(), at, code)
		return web.Notice("The App is ready", "An Organization's admin can now use "+slug+" with `devboxes app bind ACCOUNT`."), err
	}
	done, err := client.FinishAppSetup(r.Context(), &v1.FinishAppSetupRequest{State: at.state, Code: code})
	if at.Kind == db.AppSetupKindBinding {
		return web.Notice("GitHub is connected", "The Organization "+at.Organization+" can now work in the repositories of "+at.Account+" that the App is installed on."), err
	}
	return web.GitHubAppCreated(done.GetForge().GetAppSlug(), done.GetInstallUrl()), err
}
