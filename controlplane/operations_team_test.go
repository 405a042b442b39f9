package controlplane_test

import (
	"testing"

	"connectrpc.com/connect"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (f furnished) furnishTeam(t *testing.T, _ *rig) {
	call(t, f.owner.CreateServiceAccount, &v1.CreateServiceAccountRequest{Name: mark + "-account"})
}

// The walk's members are named after their roles, and each has a token named mark.
func teamCases() map[string]operationCase {
	return map[string]operationCase{
		"member.list":           {viewer, allowed, &v1.ListMembersRequest{}},
		"member.update":         {admin, absent, &v1.UpdateMemberRequest{Member: mark + "-account", Role: viewer}},
		"member.remove":         {admin, absent, &v1.RemoveMemberRequest{Member: mark + "-account"}},
		"serviceaccount.create": {admin, allowed, &v1.CreateServiceAccountRequest{Name: "new"}},
		"organization.leave":    {viewer, connect.CodeFailedPrecondition, &v1.LeaveOrganizationRequest{}},
		"organization.transfer": {owner, absent, &v1.TransferOrganizationRequest{Member: "admin"}},

		"token.create": {member, absent, &v1.CreateTokenRequest{Name: "new", Operations: []string{"token.create"}, Projects: []string{mark}}},
		"token.list":   {viewer, allowed, &v1.ListTokensRequest{}},
		"token.revoke": {viewer, absent, &v1.RevokeTokenRequest{Name: mark}},

		"audit.list": {admin, allowed, &v1.ListAuditEntriesRequest{}},
	}
}
