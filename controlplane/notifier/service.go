// Package notifier reports Sessions' changes to outside addresses, as signed webhooks.
package notifier

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	"github.com/devboxes/devboxes/controlplane/session"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves NotifierService.
type Service struct {
	*plug.Host
	Sessions *session.Service
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewNotifierServiceHandler(s, s.Guarded))
	return nil
}
