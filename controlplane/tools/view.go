package tools

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/internal/stamp"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func find(ctx context.Context, q *db.Queries, organization uuid.UUID, name string) (db.ToolServer, error) {
	row, err := q.GetToolServer(ctx, organization, name)
	if db.Missing(err) {
		err = absent(name)
	}
	return row, err
}

func absent(name string) error {
	return refuse.NotFound("no tool server is named %q; `devboxes tool list` shows them, and an admin connects one with `devboxes tool add`", name)
}

func (s *Service) view(ctx context.Context, name string) (*v1.ToolServer, error) {
	caller := access.From(ctx)
	row, err := find(ctx, s.Store.Queries, caller.Organization, name)
	if err != nil {
		return nil, err
	}
	server := summary(caller, row)
	return server, proto.UnmarshalOptions{Merge: true}.Unmarshal(row.Catalog, server)
}

func summary(caller access.Caller, row db.ToolServer) *v1.ToolServer {
	server := &v1.ToolServer{
		Name: row.Name, Auth: v1.ToolAuth(row.Auth), Header: row.Header, ThroughRunner: row.ThroughRunner, Runner: row.Runner,
		State: v1.ToolServerState_TOOL_SERVER_STATE_READY, ToolCount: row.ToolCount,
	}
	if caller.Role >= v1.Role_ROLE_ADMIN { // some services put a key in the address
		server.Url = row.URL
	}
	if row.Lapse != "" {
		server.State, server.Problem = v1.ToolServerState_TOOL_SERVER_STATE_NEEDS_AUTHORIZATION, problem(row)
	}
	server.CheckTime = stamp.Of(row.CheckedAt)
	return server
}

// problem is for a server that has a Lapse.
func problem(row db.ToolServer) string {
	return fmt.Sprintf("the tool server %s must be authorized, as %s; an admin does that with `devboxes tool check %[1]s`", row.Name, row.Lapse)
}
