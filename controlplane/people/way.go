package people

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/web"
)

// way is one of the operator's providers, whose word proves an address.
type way struct {
	name   string
	method db.SignInMethod
	open   func(context.Context) (provider, error)
}

func (w way) path() string { return web.SignInPath + "/" + string(w.method) }

func (s *Service) mountWays() {
	if github := s.Config.GitHub; github != nil {
		s.ways = append(s.ways, way{"GitHub", db.SignInMethodGithub, github.open})
	}
	if oidc := s.Config.OIDC; oidc != nil {
		s.ways = append(s.ways, way{cmp.Or(oidc.Name, hostOf(oidc.Issuer)), db.SignInMethodOidc, oidc.open})
	}
	for _, by := range s.ways {
		s.page("GET "+by.path(), func(w http.ResponseWriter, r *http.Request) error { return s.start(w, r, by) })
		s.page("GET "+by.path()+callbackPath, func(w http.ResponseWriter, r *http.Request) error { return s.finish(w, r, by) })
	}
}

func (s *Service) offer(next, email string) web.Ways {
	ways := web.Ways{Next: localPath(next), Mail: s.Config.Mail != nil, Email: email}
	for _, by := range s.ways {
		ways.Providers = append(ways.Providers, web.Way{Name: by.name, Path: by.path()})
	}
	return ways
}

func (s *Service) showWays(w http.ResponseWriter, r *http.Request) error {
	web.Render(w, r, http.StatusOK, web.SignIn(s.offer(r.FormValue("next"), "")))
	return nil
}

func (s *Service) start(w http.ResponseWriter, r *http.Request, by way) error {
	p, err := by.open(r.Context())
	if err != nil {
		return s.providerFailed(by.path(), "read the configuration", err)
	}
	address, err := s.begin(w, by.path(), p, flow{Next: r.FormValue("next")})
	if err == nil {
		http.Redirect(w, r, address, http.StatusSeeOther)
	}
	return err
}

func (s *Service) finish(w http.ResponseWriter, r *http.Request, by way) error {
	f, err := s.resume(w, r, by.path())
	if err != nil {
		return err
	}
	p, err := by.open(r.Context())
	if err != nil {
		return s.providerFailed(by.path(), "read the configuration", err)
	}
	who, err := s.redeem(r, by.path(), p, f)
	if err != nil {
		return err
	}
	return s.enter(w, r, f.Next, func(tx db.Tx) (credential, error) {
		person, err := s.recognize(r.Context(), tx, who)
		if err != nil {
			return credential{}, err
		}
		return s.issueToBrowser(r, tx, entry{person: person, method: by.method})
	})
}

// recognize knows an account that it has met, whatever its address is now. A new one is the
// holder of its address.
func (s *Service) recognize(ctx context.Context, tx db.Tx, who account) (uuid.UUID, error) {
	known, err := tx.GetIdentity(ctx, who.issuer, who.subject)
	if err == nil {
		if welcome, err := s.welcome(ctx, tx.Queries, known.Email); err != nil || welcome {
			return known.ID, err
		}
	} else if !db.Missing(err) {
		return uuid.Nil, err
	}
	if len(who.emails) == 0 {
		return uuid.Nil, refuse.Denied("The provider gave no verified e-mail address for your account. Verify one there.")
	}
	person, err := s.holder(ctx, tx, who.name, who.emails...)
	if err != nil {
		return uuid.Nil, err
	}
	return person, tx.SetIdentity(ctx, who.issuer, who.subject, person)
}

// holder returns the person who has proved these addresses: by the first that an Organization
// expects, or else by the first.
func (s *Service) holder(ctx context.Context, tx db.Tx, name string, emails ...string) (uuid.UUID, error) {
	ensure := func(email string) (uuid.UUID, error) {
		return tx.EnsurePerson(ctx, cmp.Or(oneLine(name, maxNameRunes), mailbox(email)), email)
	}
	for _, email := range emails {
		if expected, err := tx.IsExpected(ctx, email); err != nil {
			return uuid.Nil, err
		} else if expected {
			return ensure(email)
		}
	}
	if !s.Config.OpenSignUp {
		return uuid.Nil, errUnwelcome(emails[0])
	}
	return ensure(emails[0])
}
