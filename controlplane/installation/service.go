// Package installation creates GitHub Apps, and binds their installations to Organizations.
package installation

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	"github.com/devboxes/devboxes/controlplane/publish"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves AppService.
type Service struct {
	*plug.Host
	Forges *publish.Forges
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewAppServiceHandler(s, s.Guarded))
	return nil
}
