package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/toolserver"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// refreshLimit is less than a Runner waits for a credential. refreshTerm outlasts it, and the write after it.
	refreshLimit, refreshTerm = 15 * time.Second, 40 * time.Second
	// margin is how long before its end an access token is replaced, unless its whole life is short.
	margin        = time.Minute
	maxTokenBytes = 16 << 10
)

// grant is the part of an OAuth connection that never leaves the control plane.
type grant struct {
	// Given means that an admin registered the client, and Scopes are those that they chose.
	Given        bool     `json:"given"`
	Scopes       []string `json:"scopes"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"`
	Method       string   `json:"method"`
	Issuer       string   `json:"issuer"`
	TokenURL     string   `json:"token_url"`
	Resource     string   `json:"resource"`
	RefreshToken string   `json:"refresh_token"`
	// Stale is when to replace the access token. It is zero for one that lasts until it is refused.
	Stale time.Time `json:"stale"`
}

// exchange returns the server with new tokens.
func (s *Service) exchange(ctx context.Context, c server, params url.Values) (server, error) {
	params.Set("resource", c.OAuth.Resource)
	// This Config serves any grant, and unlike oauth2's own it sends the resource with a refresh.
	// Its style is never left to be detected, which would send a single-use token twice.
	config := clientcredentials.Config{
		ClientID: c.OAuth.ClientID, ClientSecret: c.OAuth.ClientSecret, TokenURL: c.OAuth.TokenURL, EndpointParams: params, AuthStyle: oauth2.AuthStyleInParams,
	}
	if c.OAuth.Method == secretBasic && c.OAuth.ClientSecret != "" {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, s.direct(c)))
	if err != nil {
		return c, err
	}
	if len(token.AccessToken) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return c, errors.New("its access token does not fit a header")
	}
	c.Value, c.OAuth.RefreshToken, c.OAuth.Stale = "Bearer "+token.AccessToken, token.RefreshToken, token.Expiry
	if !token.Expiry.IsZero() {
		c.OAuth.Stale = token.Expiry.Add(-min(margin, time.Until(token.Expiry)/2))
	}
	return c, nil
}

// Credential returns what to send to the server at address. It first replaces an access token that
// is about to expire, or is the one that was refused. Call it outside transactions.
func (s *Service) Credential(ctx context.Context, organization uuid.UUID, name, address, refused string) (toolserver.Credential, error) {
	var none toolserver.Credential
	for {
		row, err := find(ctx, s.Store.Queries, organization, name)
		if err != nil {
			return none, err
		}
		c, err := s.open(row)
		switch {
		case err != nil:
			return none, err
		case c.URL != address:
			return none, refuse.NotReady("the tool server %s has been given another address since this began; the next Run will use that", name)
		case row.Lapse != "":
			return none, refuse.NotReady("%s", problem(row))
		case c.Auth != v1.ToolAuth_TOOL_AUTH_OAUTH, c.Value != refused && (c.OAuth.Stale.IsZero() || time.Now().Before(c.OAuth.Stale)):
			return c.credential(), nil
		}
		if renewed, err := s.renew(ctx, row.Revision, c); err != nil || renewed.Value != "" {
			return renewed, err
		}
	}
}

// renew refreshes the token of one revision of a server. It returns no Credential if the server is
// to be read again: the grant has ended, or another caller was at it and has been waited for.
func (s *Service) renew(ctx context.Context, revision uuid.UUID, c server) (toolserver.Credential, error) {
	var none toolserver.Credential
	ended := s.Hub.Subscribe(wake.Answer(revision))
	defer ended.Close()
	// A refresh token is spent once it is sent, so its successor is stored even if the caller has gone.
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTerm)
	defer cancel()
	if begun, err := s.Store.BeginToolRefresh(whole, refreshTerm, c.Organization, revision); err != nil {
		return none, err
	} else if begun == 0 {
		return none, ended.WaitAtMost(ctx, time.Second)
	}

	c, lapse, failure := s.refresh(whole, c)
	err := s.Store.InTx(whole, func(tx db.Tx) error {
		err := tx.EndToolRefresh(whole, db.EndToolRefreshParams{OrganizationID: c.Organization, Revision: revision, SealedCredential: s.seal(c), Lapse: lapse})
		if err != nil {
			return err
		}
		return wake.Answer(revision).Notify(whole, tx)
	})
	switch {
	case err != nil, lapse != "":
		return none, err
	case failure != nil:
		return none, refuse.NotReady("the authorization server of %s did not renew its token (%s); try again later", c.Name, c.quote(failure))
	}
	return c.credential(), nil
}

// refresh tells a grant that has ended, with lapse, from a failure that may pass.
func (s *Service) refresh(ctx context.Context, c server) (_ server, lapse string, err error) {
	if c.OAuth.RefreshToken == "" {
		return c, "its token has ended, and came with no way to renew it", nil
	}
	ctx, cancel := context.WithTimeout(ctx, refreshLimit)
	defer cancel()
	c, err = s.exchange(ctx, c, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.OAuth.RefreshToken}})
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return c, "", err
	}
	// Some answer an error with 200.
	status := refusal.Response.StatusCode
	if err = fmt.Errorf("%d %s", status, refusal.ErrorCode); status == http.StatusBadRequest || status == http.StatusUnauthorized || refusal.ErrorCode == "invalid_grant" || status == http.StatusOK {
		return c, "its grant has expired or was revoked (" + c.quote(err) + ")", nil
	}
	return c, "", err
}
