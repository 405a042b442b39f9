package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	invitationPath     = "/invitation/"
	invitationLifetime = 7 * day
)

func invitationPlace(digest []byte) string { return fmt.Sprintf("invitation %x", digest) }

// CreateInvitation implements invitation.create.
func (s *Service) CreateInvitation(ctx context.Context, req *v1.CreateInvitationRequest) (*v1.CreateInvitationResponse, error) {
	caller, role := access.From(ctx), cmp.Or(req.GetRole(), v1.Role_ROLE_MEMBER)
	email, err := typedEmail(req.GetEmail())
	if err != nil {
		return nil, err
	}
	if role > caller.Role {
		return nil, refuse.Denied("inviting with the role %[1]s needs the role %[1]s", operation.RoleName(role))
	}
	secret := rand.Text()
	row := db.SetInvitationParams{
		OrganizationID: caller.Organization, Email: email, Role: access.Stored(role), InviterID: caller.Person.UUID,
		Digest: digest(secret), ExpiresAt: time.Now().Add(invitationLifetime),
	}
	row.SealedSecret = s.Key.Seal([]byte(secret), invitationPlace(row.Digest))
	res := &v1.CreateInvitationResponse{Link: s.URL + invitationPath + secret, Invitation: &v1.Invitation{
		Organization: caller.OrganizationName, Email: email, Role: role, Inviter: caller.Actor(), ExpireTime: timestamppb.New(row.ExpiresAt),
	}}
	return res, s.Store.InTx(ctx, func(tx db.Tx) (err error) {
		if err := checkUnknown(ctx, tx, caller.OrganizationName, email); err != nil {
			return err
		}
		if err := tx.SetInvitation(ctx, row); err != nil || s.Config.Mail == nil {
			return err
		}
		job := invitationMail{row.Digest}
		if ok, err := countMail(ctx, tx, caller.Organization.String(), job, day, maxInvitationMails); err != nil || !ok {
			return err
		}
		res.Mailed, err = queueMail(ctx, tx, email, job, day)
		return err
	})
}

// checkUnknown keeps an address to one member of an Organization.
func checkUnknown(ctx context.Context, tx db.Tx, organization, email string) error {
	_, err := tx.GetMemberKnownAs(ctx, organization, email)
	if err == nil {
		return refuse.Exists("%s already has a member with the address %s", organization, email)
	} else if db.Missing(err) {
		return nil
	}
	return err
}

type invitationMail struct {
	Digest []byte `json:"digest"`
}

func (invitationMail) Kind() string { return "mail.invitation" }

func (invitationMail) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: mailQueue, MaxAttempts: 12, Priority: 2} // someone is waiting for a sign-in link
}

func (s *Service) mailInvitation(ctx context.Context, job *river.Job[invitationMail]) error {
	row, err := s.Store.GetInvitationByDigest(ctx, job.Args.Digest)
	if db.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	secret, err := s.Key.Open(row.SealedSecret, invitationPlace(row.Digest))
	if err != nil {
		return err
	}
	return s.send(ctx, row.Email, "Join "+row.Organization+" on devboxes", fmt.Sprintf(
		"%s has invited you to the Organization %s on devboxes, with the role %s.\n\n%s\n\nThe link works once, until %s.\n",
		row.Inviter, row.Organization, row.Role, s.URL+invitationPath+string(secret), row.ExpiresAt.UTC().Format("2 January 2006, 15:04 UTC")))
}

// ListInvitations implements invitation.list.
func (s *Service) ListInvitations(ctx context.Context, _ *v1.ListInvitationsRequest) (*v1.ListInvitationsResponse, error) {
	rows, err := s.Store.ListInvitations(ctx, access.From(ctx).Organization)
	return &v1.ListInvitationsResponse{Invitations: invitationsToProto(rows)}, err
}

// DeleteInvitation implements invitation.delete.
func (s *Service) DeleteInvitation(ctx context.Context, req *v1.DeleteInvitationRequest) (*v1.DeleteInvitationResponse, error) {
	email, err := typedEmail(req.GetEmail())
	if err != nil {
		return nil, err
	}
	deleted, err := s.Store.DeleteInvitation(ctx, access.From(ctx).Organization, email)
	if err == nil && deleted == 0 {
		err = refuse.NotFound("%s is not invited; `devboxes invitation list` shows who is", email)
	}
	return &v1.DeleteInvitationResponse{}, err
}

func invitationsToProto(rows []db.OpenInvitation) (invitations []*v1.Invitation) {
	for _, row := range rows {
		invitations = append(invitations, &v1.Invitation{
			Organization: row.Organization, Email: row.Email, Role: access.Role(row.Role), Inviter: row.Inviter, ExpireTime: timestamppb.New(row.ExpiresAt),
		})
	}
	return invitations
}
