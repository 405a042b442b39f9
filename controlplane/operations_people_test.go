package controlplane_test

import (
	"testing"

	"connectrpc.com/connect"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const invitee = mark + "@example.com"

func (f furnished) furnishPeople(t *testing.T, r *rig) {
	organization := call(t, f.owner.CreateInvitation, &v1.CreateInvitationRequest{Email: invitee}).GetInvitation().GetOrganization()
	// Setting an issuer would call it.
	r.exec(`INSERT INTO sso_providers SELECT id, $2, '{}', 'client', '', false FROM organizations WHERE name = $1`, organization, "https://"+mark+".example.com")
	call(t, f.owner.SetSso, &v1.SetSsoRequest{ClientSecret: hidden + "client"})
}

func peopleCases() map[string]operationCase {
	return map[string]operationCase{
		"person.get":          {noRole, allowed, &v1.GetPersonRequest{}},
		"person.update":       {noRole, allowed, &v1.UpdatePersonRequest{Name: "New"}},
		"organization.create": {noRole, connect.CodePermissionDenied, &v1.CreateOrganizationRequest{Name: "founded"}},
		"signin.list":         {noRole, allowed, &v1.ListSignInsRequest{}},
		"signin.revoke":       {noRole, allowed, &v1.RevokeSignInRequest{}},

		"invitation.create": {admin, allowed, &v1.CreateInvitationRequest{Email: "new@example.com"}},
		"invitation.list":   {admin, allowed, &v1.ListInvitationsRequest{}},
		"invitation.delete": {admin, absent, &v1.DeleteInvitationRequest{Email: invitee}},
		"invitation.accept": {noRole, absent, invitedTo(mark)},

		"sso.set":    {owner, connect.CodeInvalidArgument, &v1.SetSsoRequest{ClientSecret: hidden + "new"}},
		"sso.get":    {owner, allowed, &v1.GetSsoRequest{}},
		"sso.delete": {owner, absent, &v1.DeleteSsoRequest{}},
	}
}
