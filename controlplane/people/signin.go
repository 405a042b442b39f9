package people

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/sqlc-dev/pqtype"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web"
)

const (
	day = 24 * time.Hour

	browserLifetime = 30 * day
	deviceLifetime  = 90 * day
	// passLifetime bounds how long someone whom an Organization's provider has dropped still gets in.
	passLifetime = 7 * day
	// guestLifetime is long because only the operator can let such a person in again.
	guestLifetime = 365 * day

	maxSignIns     = 100
	maxClientRunes = 200
)

// entry is who is being let in, and on whose word.
type entry struct {
	person uuid.UUID
	method db.SignInMethod
	onlyIn uuid.NullUUID
}

func (e entry) lifetime() time.Duration {
	switch {
	case e.method == db.SignInMethodSso:
		return passLifetime
	case e.onlyIn.Valid:
		return guestLifetime
	}
	return browserLifetime
}

// credential is a new sign-in.
type credential struct {
	id      uuid.UUID
	token   string
	expires time.Time
}

func (s *Service) issue(ctx context.Context, tx db.Tx, row db.CreateSignInParams) (credential, error) {
	row.Keep = maxSignIns - 1
	id, err := tx.CreateSignIn(ctx, row)
	if err != nil {
		return credential{}, err
	}
	token, err := s.Guard.Signer.Sign(ctx, tx.Queries, access.SignInAudience, id)
	return credential{id, token, row.ExpiresAt}, err
}

func (s *Service) issueToBrowser(r *http.Request, tx db.Tx, e entry) (credential, error) {
	return s.issue(r.Context(), tx, db.CreateSignInParams{
		PersonID: e.person, OnlyIn: e.onlyIn, Method: e.method, ExpiresAt: time.Now().Add(e.lifetime()),
		Name: cmp.Or(oneLine(r.UserAgent(), maxClientRunes), "a browser"), Address: access.Inet(r.RemoteAddr),
	})
}

// enter gives the browser the credential that admit issues, if any, and sends it on.
func (s *Service) enter(w http.ResponseWriter, r *http.Request, next string, admit func(db.Tx) (credential, error)) error {
	var issued credential
	err := s.Store.InTx(r.Context(), func(tx db.Tx) (err error) {
		issued, err = admit(tx)
		return err
	})
	if err != nil {
		return err
	}
	if issued.token != "" {
		s.setCookie(w, signInCookie, issued.token, time.Until(issued.expires))
	}
	w.Header().Set("Location", localPath(next))
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// visitor returns the browser's sign-in, or nil.
func (s *Service) visitor(r *http.Request) (*db.GetSignInRow, error) {
	id := s.Guard.SignInOf(r.Context(), s.cookie(r, signInCookie))
	if !id.Valid {
		return nil, nil
	}
	row, err := s.Store.GetSignIn(r.Context(), id.UUID)
	if db.Missing(err) {
		return nil, nil
	}
	return &row, err
}

// me returns the sign-in that runs a personal operation.
func (s *Service) me(ctx context.Context) (db.GetSignInRow, error) {
	row, err := s.Store.GetSignIn(ctx, access.From(ctx).SignIn.UUID)
	if db.Missing(err) {
		err = refuse.Unknown("the sign-in has expired or was revoked")
	}
	return row, err
}

// unconfined is me, for what one Organization's word is not enough for.
func (s *Service) unconfined(ctx context.Context) (db.GetSignInRow, error) {
	me, err := s.me(ctx)
	if err == nil && me.OnlyIn.Valid {
		err = errConfined(me)
	}
	return me, err
}

func errConfined(me db.GetSignInRow) error {
	return refuse.Denied("this sign-in serves only in %s, which vouches for it; sign in with your own address", me.OnlyInName)
}

// label is what a page calls the person who is signed in.
func label(me *db.GetSignInRow) string {
	if me == nil {
		return ""
	}
	return cmp.Or(me.KnownAs, me.Name)
}

func (s *Service) signOut(w http.ResponseWriter, r *http.Request) error {
	me, err := s.visitor(r)
	if err == nil && me != nil {
		_, err = s.Store.DeleteSignIn(r.Context(), me.ID, me.PersonID, me.OnlyIn)
	}
	if err != nil {
		return err
	}
	s.setCookie(w, signInCookie, "", 0)
	http.Redirect(w, r, web.SignInPath, http.StatusSeeOther)
	return nil
}

// ListSignIns implements signin.list.
func (s *Service) ListSignIns(ctx context.Context, _ *v1.ListSignInsRequest) (*v1.ListSignInsResponse, error) {
	me, err := s.me(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.ListSignIns(ctx, me.PersonID, me.OnlyIn)
	res := &v1.ListSignInsResponse{}
	for _, row := range rows {
		in := row.SignIn
		res.SignIns = append(res.SignIns, &v1.SignIn{
			Id: in.ID.String(), Name: in.Name, Device: in.Device, Method: string(in.Method), Address: ipOf(in.Address),
			OnlyIn: row.OnlyInName, Current: in.ID == me.ID, CreateTime: timestamppb.New(in.CreatedAt),
			LastUseTime: timestamppb.New(*cmp.Or(in.LastUsedAt, &in.CreatedAt)), ExpireTime: timestamppb.New(in.ExpiresAt),
		})
	}
	return res, err
}

// RevokeSignIn implements signin.revoke.
func (s *Service) RevokeSignIn(ctx context.Context, req *v1.RevokeSignInRequest) (*v1.RevokeSignInResponse, error) {
	me, err := s.me(ctx)
	if err != nil {
		return nil, err
	}
	id, err := uuid.Parse(cmp.Or(req.GetId(), me.ID.String()))
	if err != nil {
		return nil, err
	}
	ended, err := s.Store.DeleteSignIn(ctx, id, me.PersonID, me.OnlyIn)
	if err == nil && ended == 0 {
		err = refuse.NotFound("you have no sign-in with that id; `devboxes login --list` shows yours")
	}
	return &v1.RevokeSignInResponse{}, err
}

func ipOf(address pqtype.Inet) string {
	if !address.Valid {
		return ""
	}
	return address.IPNet.IP.String()
}

func some(id uuid.UUID) uuid.NullUUID { return uuid.NullUUID{UUID: id, Valid: true} }
