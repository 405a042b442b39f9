// Package tools connects an Organization's MCP servers.
package tools

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	"github.com/devboxes/devboxes/controlplane/relay"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves ToolService.
type Service struct {
	*plug.Host
	Relay *relay.Relay
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewToolServiceHandler(s, s.Guarded))
	return nil
}
