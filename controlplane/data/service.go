// Package data lets an Organization take its data away, and have it deleted.
package data

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	"github.com/devboxes/devboxes/controlplane/session"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves DataService.
type Service struct {
	*plug.Host
	Sessions *session.Service
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewDataServiceHandler(s, s.Guarded))
	return nil
}
