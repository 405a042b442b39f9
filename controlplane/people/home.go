package people

import (
	"net/http"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

// mountHome adds the first page, and its one form.
func (s *Service) mountHome() {
	s.page("GET /{$}", s.showHome)
	s.page("POST /join", func(w http.ResponseWriter, r *http.Request) error {
		return s.accept(w, r, &v1.AcceptInvitationRequest{
			Invitation: &v1.AcceptInvitationRequest_Organization{Organization: oneLine(r.PostFormValue("organization"), maxNameRunes)},
		})
	})
}

func (s *Service) showHome(w http.ResponseWriter, r *http.Request) error {
	client, ok := s.Browser(w, r, "")
	if !ok {
		return nil
	}
	me, err := api.NewPersonServiceClient(client, pipe.URL).GetPerson(r.Context(), &v1.GetPersonRequest{})
	if err == nil {
		web.Render(w, r, http.StatusOK, web.Home(s.URL, me))
	}
	return err
}
