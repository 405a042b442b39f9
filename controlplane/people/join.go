package people

import (
	"cmp"
	"context"
	"net/http"
	"regexp"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/pipe"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

// linkSecret finds an invitation's secret in its link, whatever was pasted around it.
var linkSecret = regexp.MustCompile(`[A-Z2-7]{26,}`)

func errInvitationGone() error {
	return refuse.NotFound("there is no such invitation: it may have expired, or been used or withdrawn; ask for a new one")
}

// join spends an invitation, and returns the joiner as a member. One who is no Person yet becomes
// one whom only this Organization knows.
func join(ctx context.Context, tx db.Tx, invitation db.OpenInvitation, joiner access.Caller) (access.Caller, error) {
	joiner.Organization = invitation.OrganizationID
	if err := tx.LockOrganization(ctx, joiner.Organization); err != nil {
		return joiner, err
	}
	if spent, err := tx.SpendInvitation(ctx, invitation.Digest); err != nil || spent == 0 {
		return joiner, cmp.Or(err, errInvitationGone())
	}
	if !joiner.Person.Valid {
		person, err := tx.CreateVouchedPerson(ctx, joiner.Name)
		if err != nil {
			return joiner, err
		}
		joiner.Person = some(person)
	} else if member, err := tx.BelongsTo(ctx, joiner.Organization, joiner.Person.UUID); err != nil || member {
		return joiner, cmp.Or(err, refuse.Exists("you are a member of %s already; the invitation is kept for %s", invitation.Organization, invitation.Email))
	}
	member := db.JoinOrganizationParams{OrganizationID: joiner.Organization, PersonID: joiner.Person.UUID, Role: invitation.Role}
	if joiner.Email == "" {
		joiner.Email, member.Email = invitation.Email, invitation.Email
	}
	if err := checkUnknown(ctx, tx, invitation.Organization, joiner.Email); err != nil {
		return joiner, err
	}
	if err := tx.JoinOrganization(ctx, member); err != nil {
		return joiner, err
	}
	return joiner, access.Record(ctx, tx.Queries, joiner, "invitation.accept", true, access.Target{"email": invitation.Email, "role": string(invitation.Role)})
}

// visitorAs is someone at a browser, for the audit log.
func visitorAs(r *http.Request, name string) access.Caller {
	return access.Caller{Name: name, Channel: "web", Address: access.Inet(r.RemoteAddr)}
}

// AcceptInvitation implements invitation.accept.
func (s *Service) AcceptInvitation(ctx context.Context, req *v1.AcceptInvitationRequest) (*v1.AcceptInvitationResponse, error) {
	me, err := s.unconfined(ctx)
	if err != nil {
		return nil, err
	}
	var invitation db.OpenInvitation
	if req.GetLink() != "" {
		invitation, err = s.Store.GetInvitationByDigest(ctx, digest(linkSecret.FindString(req.GetLink())))
	} else {
		invitation, err = s.Store.GetInvitation(ctx, req.GetOrganization(), me.Email)
	}
	if db.Missing(err) {
		return nil, errInvitationGone()
	} else if err != nil {
		return nil, err
	}
	joiner := access.From(ctx)
	joiner.Email = me.Email // not what another Organization calls them
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		_, err := join(ctx, tx, invitation, joiner)
		return err
	})
	if err != nil {
		return nil, err
	}
	membership := &v1.Membership{Organization: invitation.Organization, Role: access.Role(invitation.Role)}
	sso, err := s.Store.GetSsoProvider(ctx, invitation.Organization)
	if db.Missing(err) {
		err = nil
	} else if sso.Required {
		membership.SsoUrl = s.URL + access.SSOPath(invitation.Organization)
	}
	return &v1.AcceptInvitationResponse{Membership: membership}, err
}

// invited returns the invitation that a browser has opened, and how it can be accepted there.
func (s *Service) invited(r *http.Request) (db.OpenInvitation, web.Invited, error) {
	row, err := s.Store.GetInvitationByDigest(r.Context(), digest(r.PathValue("secret")))
	if db.Missing(err) {
		err = errInvitationGone()
	}
	if err != nil {
		return row, web.Invited{}, err
	}
	page := web.Invited{Organization: row.Organization, Inviter: row.Inviter, Email: row.Email, Role: string(row.Role), Ways: s.offer(r.URL.Path, row.Email)}
	sso, err := s.Store.GetSsoProvider(r.Context(), row.Organization)
	if err == nil {
		page.SSO = access.SSOPath(row.Organization)
	} else if !db.Missing(err) {
		return row, page, err
	}
	// Where the operator has set up a way to prove an address, nobody gets in without one.
	page.Guest = !page.Ways.Any() && !sso.Required
	me, err := s.visitor(r)
	if me != nil && !me.OnlyIn.Valid {
		page.Who = label(me)
	} else if me != nil {
		page.Replaces = me.OnlyInName
	}
	return row, page, err
}

func (s *Service) showInvitation(w http.ResponseWriter, r *http.Request) error {
	_, page, err := s.invited(r)
	if err == nil {
		web.Render(w, r, http.StatusOK, web.Invitation(page))
	}
	return err
}

func (s *Service) joinByLink(w http.ResponseWriter, r *http.Request) error {
	invitation, page, err := s.invited(r)
	if err != nil {
		return err
	}
	if page.Who != "" {
		return s.accept(w, r, &v1.AcceptInvitationRequest{Invitation: &v1.AcceptInvitationRequest_Link{Link: r.PathValue("secret")}})
	}
	if !page.Guest {
		return refuse.Denied("Sign in first, and then open the invitation again.")
	}
	guest := visitorAs(r, cmp.Or(oneLine(r.PostFormValue("name"), maxNameRunes), mailbox(invitation.Email)))
	return s.enter(w, r, "/", func(tx db.Tx) (credential, error) {
		member, err := join(r.Context(), tx, invitation, guest)
		if err != nil {
			return credential{}, err
		}
		return s.issueToBrowser(r, tx, entry{member.Person.UUID, db.SignInMethodInvitation, some(member.Organization)})
	})
}

// accept runs invitation.accept for the person at a browser.
func (s *Service) accept(w http.ResponseWriter, r *http.Request, req *v1.AcceptInvitationRequest) error {
	client, ok := s.Browser(w, r, "")
	if !ok {
		return nil
	}
	res, err := api.NewInvitationServiceClient(client, pipe.URL).AcceptInvitation(r.Context(), req)
	if err == nil {
		http.Redirect(w, r, cmp.Or(res.GetMembership().GetSsoUrl(), "/"), http.StatusSeeOther)
	}
	return err
}
