package people

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
)

// maxSubjectBytes is OpenID Connect's own limit.
const maxSubjectBytes = 255

// algorithms are those with a public key.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// OIDC is a client of an OpenID Connect provider.
type OIDC struct {
	// Issuer is as ParseIssuer returns it.
	Issuer                 string
	ClientID, ClientSecret string
	// Name is for its button. Default: the issuer's host.
	Name string
	// TrustEmail takes an address of which the provider does not say whether it is verified.
	TrustEmail bool
}

// ParseIssuer reads the URL of an issuer, or of its discovery document.
func ParseIssuer(text string) (string, error) {
	issuer, err := giturl.ParseBase(text)
	if err != nil {
		return "", err
	}
	if !encrypted(issuer) {
		return "", faultError("an issuer's URL must start with https://")
	}
	return strings.TrimSuffix(issuer.String(), "/.well-known/openid-configuration"), nil
}

func encrypted(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && egress.IsLoopbackHost(u.Hostname())
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

func endpointsOf(config oidc.ProviderConfig) []string {
	return []string{config.AuthURL, config.TokenURL, config.JWKSURL, cmp.Or(config.UserInfoURL, config.TokenURL)}
}

// discover takes the issuer's spelling from its document, since some end in a slash and nobody types it.
func discover(ctx context.Context, client *http.Client, issuer string) (config oidc.ProviderConfig, err error) {
	found, err := oidc.NewProvider(oidc.InsecureIssuerURLContext(oidc.ClientContext(ctx, client), issuer), issuer)
	if err != nil {
		return config, err
	}
	if err := found.Claims(&config); err != nil {
		return config, err
	}
	if named, _ := ParseIssuer(config.IssuerURL); named != issuer {
		return config, faultError("it names another issuer, " + oneLine(config.IssuerURL, maxClientRunes))
	}
	unfit := func(endpoint string) bool {
		u, err := url.Parse(endpoint)
		return err != nil || !encrypted(u)
	}
	if slices.ContainsFunc(endpointsOf(config), unfit) {
		return config, faultError("one of its endpoints is missing, or is not HTTPS")
	}
	config.DeviceAuthURL, config.Algorithms = "", nil
	return config, nil
}

func (o *OIDC) open(ctx context.Context) (provider, error) {
	client := operatorHTTP()
	config, err := discover(ctx, client, o.Issuer)
	return o.at(ctx, client, config), err
}

func (o *OIDC) at(ctx context.Context, client *http.Client, config oidc.ProviderConfig) provider {
	issuer := config.NewProvider(oidc.ClientContext(ctx, client))
	return provider{
		Config: oauth2.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, Endpoint: issuer.Endpoint(), Scopes: []string{oidc.ScopeOpenID, "email", "profile"}},
		http:   client,
		identify: func(ctx context.Context, token *oauth2.Token, nonce string) (account, error) {
			return o.identify(ctx, issuer, token, nonce)
		},
	}
}

type claims struct {
	Name     string `json:"name"`
	Username string `json:"preferred_username"`
	Email    string `json:"email"`
	// Verified is a string at some providers.
	Verified json.RawMessage `json:"email_verified"`
}

func (o *OIDC) identify(ctx context.Context, issuer *oidc.Provider, token *oauth2.Token, nonce string) (account, error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := issuer.VerifierContext(ctx, &oidc.Config{ClientID: o.ClientID, SupportedSigningAlgs: algorithms}).Verify(ctx, raw)
	switch {
	case err != nil:
		return account{}, faultError("its ID token is missing, expired, badly signed, or for another issuer or client")
	case id.Nonce != nonce:
		return account{}, faultError("its ID token is for another sign-in")
	case id.Subject == "" || len(id.Subject) > maxSubjectBytes || strings.ContainsRune(id.Subject, 0):
		return account{}, faultError("its ID token names no valid subject")
	}
	var said claims
	if err := id.Claims(&said); err != nil {
		return account{}, err
	}
	// An ID token need not repeat what the userinfo endpoint has.
	if (said.Email == "" || said.Verified == nil && !o.TrustEmail) && issuer.UserInfoEndpoint() != "" {
		info, err := issuer.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil {
			return account{}, err
		} else if info.Subject != id.Subject {
			return account{}, faultError("its userinfo is another account's")
		}
		said.Email, said.Verified = "", nil
		if err := info.Claims(&said); err != nil {
			return account{}, err
		}
	}
	who := account{issuer: id.Issuer, subject: id.Subject, name: cmp.Or(said.Name, said.Username)}
	verified := strings.Trim(string(said.Verified), `"`) == "true" || said.Verified == nil && o.TrustEmail
	if email, ok := exactEmail(said.Email); ok && verified {
		who.emails = []string{email}
	}
	return who, nil
}
