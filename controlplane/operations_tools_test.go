package controlplane_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// privateTools is reached through a Runner. None is online, so nothing ever calls it.
const privateTools = "https://tools.example.com/mcp"

func init() {
	stoppedLater["tool.add"] = connect.CodeFailedPrecondition
	stoppedLater["tool.check"] = connect.CodeFailedPrecondition
	stoppedLater["tool.authorize"] = connect.CodeNotFound
	stoppedLater["dispatch.credential"] = connect.CodePermissionDenied // the Blueprint names no tool
}

// furnishTools writes the row, since adding a server calls it.
func (f furnished) furnishTools(t *testing.T, r *rig) {
	t.Helper()
	organization := f.run.GetOrganizationId()
	plain, err := json.Marshal(map[string]any{
		"organization": organization, "name": mark, "url": privateTools, "through_runner": true, "auth": 1, "header": "X-Key", "value": hidden + "tool",
	})
	require.NoError(t, err)
	r.exec(`INSERT INTO tool_servers (organization_id, name, url, auth, header, through_runner, runner, sealed_credential) VALUES ($1, $2, $3, 1, 'X-Key', true, '', $4)`,
		organization, mark, privateTools, r.config.Key.Seal(plain, fmt.Sprintf("tool server %s %s", organization, mark)))
}

func toolsCases(lease *runnerv1.Lease) map[string]operationCase {
	return map[string]operationCase{
		"tool.add":       {admin, connect.CodeFailedPrecondition, &v1.AddToolServerRequest{Name: "new", Url: privateTools, ThroughRunner: true}},
		"tool.authorize": {admin, absent, &v1.AuthorizeToolServerRequest{State: "unknown"}},
		"tool.check":     {admin, absent, &v1.CheckToolServerRequest{Name: mark}},
		"tool.list":      {viewer, allowed, &v1.ListToolServersRequest{}},
		"tool.get":       {viewer, absent, &v1.GetToolServerRequest{Name: mark}},
		"tool.delete":    {admin, absent, &v1.DeleteToolServerRequest{Name: mark}},

		"dispatch.credential": {runnersOnly, notHeld, &runnerv1.IssueCredentialRequest{Lease: lease, Server: mark, Url: privateTools}},
	}
}
