package access

import (
	"context"
	"net/http"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// SignedIn reports whether a token is a sign-in that still holds.
func (g *Guard) SignedIn(ctx context.Context, token string) bool {
	caller, err := g.authenticate(ctx, http.Header{"Authorization": {"Bearer " + token}}, true)
	return err == nil && caller.SignIn.Valid
}

// signIn places a person in the Organization that they named, or in their only one.
func (g *Guard) signIn(ctx context.Context, c credential, organization string, personal bool) (Caller, error) {
	rows, err := g.Store.AuthenticateSignIn(ctx, organization, c.id, c.signingKey)
	if err != nil {
		return Caller{}, err
	} else if len(rows) == 0 {
		return Caller{}, refuse.Unknown("the sign-in has expired or was revoked")
	}
	row := rows[0]
	caller := Caller{
		Person: some(row.PersonID), Name: row.Name, Email: row.Email, local: row.Local,
		SignIn: some(c.id), Grant: Grant{Expires: &row.ExpiresAt},
	}
	switch {
	case personal:
		return caller, nil
	case len(rows) > 1:
		return Caller{}, refuse.Invalid("you belong to several Organizations; choose one with `devboxes organization switch NAME`, or the header %s", v1.OrganizationHeader)
	case !row.OrganizationID.Valid && organization != "":
		return Caller{}, refuse.NotFound("you belong to no Organization named %s; `devboxes organization list` shows yours", organization)
	case !row.OrganizationID.Valid:
		return Caller{}, refuse.NotReady("you belong to no Organization yet; ask one of its admins to invite you")
	}
	caller.Organization, caller.OrganizationName, caller.Role = row.OrganizationID.UUID, *row.Organization, Role(*row.Role)
	return caller, nil
}
