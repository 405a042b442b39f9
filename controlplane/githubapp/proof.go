package githubapp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

const (
	// installationsPage of them fit in an answer.
	installationsPage    = 30
	maxInstallationPages = 20
)

// OAuth is an App as the client that a GitHub user signs in to.
type OAuth struct {
	App
	ClientID, ClientSecret string
	// Callback is one of its manifest's, and Verifier a secret of this one sign-in.
	Callback, Verifier string
}

// Proof is an installation, and a user who owns its account.
type Proof struct {
	Installation  int64
	Account, User string
}

type account struct {
	ID          int64
	Login, Type string
}

func (o OAuth) config() *oauth2.Config {
	return &oauth2.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, RedirectURL: o.Callback, Endpoint: oauth2.Endpoint{
		AuthURL: o.Site + "/login/oauth/authorize", TokenURL: o.Site + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
	}}
}

// AuthorizePage is where a user gets the code for Prove.
func (o OAuth) AuthorizePage(state string) string {
	return o.config().AuthCodeURL(state, oauth2.S256ChallengeOption(o.Verifier))
}

// Prove returns the App's installation on an account, if the user who got the code owns that
// account. It asks with their token alone, so it learns nothing that they could not, and keeps no token.
func (o OAuth) Prove(ctx context.Context, code, name string) (Proof, error) {
	token, err := o.userToken(ctx, code)
	if err != nil {
		return Proof{}, err
	}
	var user account
	if _, err := o.callAs(ctx, token, http.MethodGet, "user", nil, &user); err != nil {
		return Proof{}, err
	}
	id, on, err := o.installation(ctx, token, name)
	if err != nil {
		return Proof{}, err
	} else if id == 0 {
		return Proof{}, permanent("the GitHub user %s sees no installation of %s on %s: install it at %s, and if %[3]s uses SAML, sign in to it first", user.Login, o.Slug, name, o.InstallPage())
	}
	// Anyone who can read one of its repositories sees an installation, and binding gives them all.
	owns := on.ID == user.ID
	if on.Type == "Organization" {
		var membership struct{ State, Role string }
		answer, err := o.callAs(ctx, token, http.MethodGet, "user/memberships/orgs/"+url.PathEscape(on.Login), nil, &membership)
		if err != nil && answer.status != http.StatusNotFound {
			return Proof{}, err
		}
		owns = membership.State == "active" && membership.Role == "admin"
	}
	if !owns {
		return Proof{}, permanent("the GitHub user %s is not an owner of %s: sign in to GitHub as one, and try again", user.Login, on.Login)
	}
	return Proof{id, on.Login, user.Login}, nil
}

func (o OAuth) userToken(ctx context.Context, code string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, o.HTTP), callLimit)
	defer cancel()
	token, err := o.config().Exchange(ctx, code, oauth2.VerifierOption(o.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", permanent("%s refused the sign-in (%.100q): open the setup's link again", o.Site, refused.ErrorCode)
	} else if err != nil {
		return "", o.unanswered(err)
	}
	return token.AccessToken, nil
}

// installation returns the id 0 if the user sees none on that account.
func (o OAuth) installation(ctx context.Context, token, name string) (id int64, on account, err error) {
	for page := 1; page <= maxInstallationPages; page++ {
		var listed struct {
			Installations []struct {
				ID      int64
				Account account
			}
		}
		if _, err := o.callAs(ctx, token, http.MethodGet, fmt.Sprintf("user/installations?per_page=%d&page=%d", installationsPage, page), nil, &listed); err != nil {
			return 0, on, err
		}
		for _, found := range listed.Installations {
			if strings.EqualFold(found.Account.Login, name) {
				return found.ID, found.Account, nil
			}
		}
		if len(listed.Installations) < installationsPage {
			return 0, on, nil
		}
	}
	return 0, on, permanent("%s is not among the first %d installations that this GitHub user sees: prove it as another of its owners", name, installationsPage*maxInstallationPages)
}
