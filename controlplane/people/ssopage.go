package people

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/web"
)

// ssoVisit is a browser at the door of an Organization's own provider.
type ssoVisit struct {
	organization string
	row          db.SsoProvider
	// me is the browser's sign-in, if it serves in the Organization and did not come from this provider.
	me *db.GetSignInRow
}

func (v ssoVisit) path() string { return access.SSOPath(v.organization) }

func (s *Service) visitSSO(r *http.Request) (v ssoVisit, err error) {
	v.organization = strings.ToLower(oneLine(r.PathValue("organization"), maxNameRunes))
	v.row, err = s.Store.GetSsoProvider(r.Context(), v.organization)
	if db.Missing(err) {
		return v, refuse.NotFound("No Organization named %s has single sign-on.", v.organization)
	} else if err != nil {
		return v, err
	}
	me, err := s.visitor(r)
	if me != nil && me.Method != db.SignInMethodSso && (!me.OnlyIn.Valid || me.OnlyIn.UUID == v.row.OrganizationID) {
		v.me = me
	}
	return v, err
}

func (s *Service) findSSO(w http.ResponseWriter, r *http.Request) error {
	organization := url.PathEscape(oneLine(r.FormValue("organization"), maxNameRunes))
	http.Redirect(w, r, withNext(access.SSOPath(organization), r.FormValue("next")), http.StatusSeeOther)
	return nil
}

func (s *Service) showSSO(w http.ResponseWriter, r *http.Request) error {
	v, err := s.visitSSO(r)
	if err == nil {
		web.Render(w, r, http.StatusOK, web.ConfirmSSO(v.organization, hostOf(v.row.Issuer), label(v.me)))
	}
	return err
}

// startSSO takes a POST, or any site could have a tenant's provider replace a visitor's sign-in.
func (s *Service) startSSO(w http.ResponseWriter, r *http.Request) error {
	v, err := s.visitSSO(r)
	if err != nil {
		return err
	}
	p, err := s.openSSO(r.Context(), v.row)
	if err != nil {
		return err
	}
	f := flow{Next: r.FormValue("next")}
	if v.me != nil {
		f.SignIn = some(v.me.ID)
	}
	address, err := s.begin(w, v.path(), p, f)
	if err != nil {
		return err
	}
	// The page's form-action would apply to a redirect, and to each that the provider adds.
	w.Header().Set("Refresh", "0; url="+address)
	web.Render(w, r, http.StatusOK, web.Onward(address))
	return nil
}

func (s *Service) finishSSO(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	v, err := s.visitSSO(r)
	if err != nil {
		return err
	}
	f, err := s.resume(w, r, v.path())
	if err != nil {
		return err
	}
	if v.me != nil && f.SignIn != some(v.me.ID) {
		v.me = nil
	}
	p, err := s.openSSO(ctx, v.row)
	if err != nil {
		return err
	}
	who, err := s.redeem(r, v.path(), p, f)
	if err != nil {
		return err
	}
	organization := v.row.OrganizationID
	return s.enter(w, r, f.Next, func(tx db.Tx) (issued credential, err error) {
		person, err := s.memberFor(r, tx, v, who)
		if err != nil {
			return issued, err
		}
		if v.me != nil && v.me.PersonID == person {
			issued.id = v.me.ID
		} else if issued, err = s.standIn(r, tx, v, person); err != nil {
			return issued, err
		}
		return issued, tx.GrantPass(ctx, organization, time.Now().Add(passLifetime), issued.id)
	})
}

// standIn signs a member in on the provider's word alone. That must not reach the machine that `up`
// runs on, as its owner's tokens do.
func (s *Service) standIn(r *http.Request, tx db.Tx, v ssoVisit, person uuid.UUID) (credential, error) {
	if local, err := tx.IsLocalPerson(r.Context(), person); err != nil || local {
		return credential{}, cmp.Or(err, refuse.Denied("The owner of `devboxes up` signs in with its link first, and then opens %s.", s.URL+v.path()))
	}
	return s.issueToBrowser(r, tx, entry{person, db.SignInMethodSso, some(v.row.OrganizationID)})
}

// memberFor returns the member whom an account at the Organization's provider stands for. A new
// account is tied to a member only by that member's own sign-in.
func (s *Service) memberFor(r *http.Request, tx db.Tx, v ssoVisit, who account) (uuid.UUID, error) {
	ctx, organization := r.Context(), v.row.OrganizationID
	if err := tx.LockOrganization(ctx, organization); err != nil {
		return uuid.Nil, err
	}
	if now, err := tx.GetSsoProvider(ctx, v.organization); err != nil && !db.Missing(err) {
		return uuid.Nil, err
	} else if !sameClient(now, v.row) {
		return uuid.Nil, refuse.NotReady("The provider was changed while you signed in.")
	}
	if person, err := tx.GetSsoIdentity(ctx, organization, who.subject); !db.Missing(err) {
		return person, err
	}
	joiner, err := s.newcomer(r, tx, v, who)
	if err != nil {
		return uuid.Nil, err
	}
	if added, err := tx.AddSsoIdentity(ctx, organization, who.subject, joiner.Person.UUID); err != nil {
		return uuid.Nil, err
	} else if added == 0 {
		return uuid.Nil, refuse.Denied("Another account at the provider already stands for you in %s. Sign in there with that one.", v.organization)
	}
	joiner.Organization = organization
	return joiner.Person.UUID, access.Record(ctx, tx.Queries, joiner, "sso.link", true, access.Target{"url": v.row.Issuer})
}

// newcomer returns the member who is signed in, or else admits whoever was invited by the account's address.
func (s *Service) newcomer(r *http.Request, tx db.Tx, v ssoVisit, who account) (access.Caller, error) {
	ctx, joiner := r.Context(), visitorAs(r, oneLine(who.name, maxNameRunes))
	if v.me != nil {
		joiner.Person, joiner.Name, joiner.Email = some(v.me.PersonID), v.me.Name, v.me.KnownAs
		if member, err := tx.BelongsTo(ctx, v.row.OrganizationID, v.me.PersonID); err != nil || member {
			return joiner, err
		}
	}
	if len(who.emails) == 0 {
		return joiner, refuse.Denied("The provider gave no verified e-mail address for your account.")
	}
	email := who.emails[0]
	invitation, err := tx.GetInvitation(ctx, v.organization, email)
	if db.Missing(err) {
		return joiner, refuse.Denied("%s has no invitation for %s. If you are a member already, sign in as you did before, and then open %s.",
			v.organization, email, s.URL+v.path())
	} else if err != nil {
		return joiner, err
	}
	joiner.Name = cmp.Or(joiner.Name, mailbox(email))
	return join(ctx, tx, invitation, joiner)
}
