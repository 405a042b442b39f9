// Package federation trades a CI job's identity for a short token.
package federation

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves FederationService.
type Service struct {
	*plug.Host
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewFederationServiceHandler(s, s.Guarded))
	return nil
}
