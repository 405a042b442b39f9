// Package people signs people in, and lets them join Organizations.
package people

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Config is the operator's settings for signing in.
type Config struct{}

// Service serves PersonService and SignInService and InvitationService.
type Service struct {
	*plug.Host
	Config Config
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewPersonServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewSignInServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewInvitationServiceHandler(s, s.Guarded))
	return nil
}
