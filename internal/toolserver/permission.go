package toolserver

import (
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Permissions returns a Project's tools as [blueprint.Blueprint.Permit] takes them. One that this
// release does not know needs approval.
func Permissions(listed map[string]v1.ToolPermission) map[string]blueprint.Permission {
	permissions := map[string]blueprint.Permission{}
	for name, permission := range listed {
		if permissions[name] = blueprint.NeedsApproval; permission == v1.ToolPermission_TOOL_PERMISSION_ALLOW {
			permissions[name] = blueprint.Allow
		}
	}
	return permissions
}
