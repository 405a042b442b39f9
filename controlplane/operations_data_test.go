package controlplane_test

import (
	"testing"

	"connectrpc.com/connect"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// The walk's Organizations have many names, and it goes on using them.
func init() { stoppedLater["organization.delete"] = connect.CodeFailedPrecondition }

// furnishData adds a Session that can be erased. Cancelling its Run would start jobs, which
// change rows while the walk compares them.
func (f furnished) furnishData(t *testing.T, r *rig) {
	t.Helper()
	f.owner.project(&v1.Project{Name: "spent", Blueprint: mark, Model: mark + "/large"})
	f.owner.createIn("spent", "Forget this")
	r.exec(`UPDATE runs SET state = 'cancelled', finished_at = now()
		WHERE finished_at IS NULL AND session_id IN (SELECT id FROM sessions WHERE key = 'SPENT-1')`)
}

func dataCases() map[string]operationCase {
	return map[string]operationCase{
		"retention.get":       {viewer, allowed, &v1.GetRetentionRequest{}},
		"retention.set":       {admin, allowed, &v1.SetRetentionRequest{Retention: &v1.Retention{Days: 90}}},
		"session.erase":       {admin, absent, &v1.EraseSessionRequest{Key: "spent-1"}},
		"organization.export": {owner, allowed, &v1.ExportOrganizationRequest{}},
		"organization.delete": {owner, connect.CodeFailedPrecondition, &v1.DeleteOrganizationRequest{Name: mark}},
	}
}
