package people

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-github/v66/github"
	"golang.org/x/oauth2"
)

// GitHub is an OAuth app, or a GitHub App that may read e-mail addresses.
type GitHub struct {
	// URL has no slash at its end. Default: https://github.com.
	URL                    string
	ClientID, ClientSecret string
}

func (g *GitHub) site() string { return cmp.Or(g.URL, "https://github.com") }

func (g *GitHub) open(context.Context) (provider, error) {
	return provider{http: operatorHTTP(), identify: g.identify, Config: oauth2.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, Scopes: []string{"user:email"},
		Endpoint: oauth2.Endpoint{AuthURL: g.site() + "/login/oauth/authorize", TokenURL: g.site() + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams},
	}}, nil
}

// identify ignores the address on a profile, which says nothing of being verified.
func (g *GitHub) identify(ctx context.Context, token *oauth2.Token, _ string) (account, error) {
	api := g.site() + "/api/v3/"
	if host := hostOf(g.site()); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		api = "https://api." + host + "/"
	}
	client := github.NewClient(operatorHTTP()).WithAuthToken(token.AccessToken)
	var err error
	if client.BaseURL, err = url.Parse(api); err != nil {
		return account{}, err
	}
	user, _, err := client.Users.Get(ctx, "")
	if err != nil {
		return account{}, err
	}
	emails, _, err := client.Users.ListEmails(ctx, &github.ListOptions{PerPage: 100})
	if err != nil {
		return account{}, faultError("it would not list your e-mail addresses, which a GitHub App needs a permission for")
	}
	who := account{issuer: g.site(), subject: strconv.FormatInt(user.GetID(), 10), name: cmp.Or(user.GetName(), user.GetLogin())}
	for _, listed := range emails {
		switch email, ok := exactEmail(listed.GetEmail()); {
		case !ok || !listed.GetVerified():
		case listed.GetPrimary():
			who.emails = slices.Insert(who.emails, 0, email)
		default:
			who.emails = append(who.emails, email)
		}
	}
	return who, nil
}
