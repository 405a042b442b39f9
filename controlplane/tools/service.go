// Package tools connects an Organization's MCP servers. It keeps their credentials, and their tools
// as an admin last had them listed. Runners make the calls.
package tools

import (
	"context"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	"github.com/devboxes/devboxes/controlplane/relay"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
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
	s.Mux.HandleFunc("GET "+callbackPath, s.callback)
	return nil
}

// GetToolServer implements tool.get.
func (s *Service) GetToolServer(ctx context.Context, req *v1.GetToolServerRequest) (*v1.GetToolServerResponse, error) {
	server, err := s.view(ctx, req.GetName())
	return &v1.GetToolServerResponse{Server: server}, err
}

// ListToolServers implements tool.list.
func (s *Service) ListToolServers(ctx context.Context, _ *v1.ListToolServersRequest) (*v1.ListToolServersResponse, error) {
	rows, err := s.Store.ListToolServers(ctx, access.From(ctx).Organization)
	res := &v1.ListToolServersResponse{}
	for _, row := range rows {
		res.Servers = append(res.Servers, summary(access.From(ctx), db.ToolServer{
			Name: row.Name, URL: row.URL, Auth: row.Auth, Header: row.Header, ThroughRunner: row.ThroughRunner, Runner: row.Runner,
			Lapse: row.Lapse, ToolCount: row.ToolCount, CheckedAt: row.CheckedAt,
		}))
	}
	return res, err
}

// DeleteToolServer implements tool.delete.
func (s *Service) DeleteToolServer(ctx context.Context, req *v1.DeleteToolServerRequest) (*v1.DeleteToolServerResponse, error) {
	deleted, err := s.Store.DeleteToolServer(ctx, access.From(ctx).Organization, req.GetName())
	if err == nil && deleted == 0 {
		err = absent(req.GetName())
	}
	return &v1.DeleteToolServerResponse{}, err
}
