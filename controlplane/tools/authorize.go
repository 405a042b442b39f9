package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

const (
	callbackPath      = "/tools/callback"
	authorizationTerm = 15 * time.Minute
	staleLink         = "this authorization has expired, was used already, or was begun by someone else; begin again with `devboxes tool add` or `devboxes tool check`"
)

// request is an authorization that waits for its browser. Its JSON form is stored, sealed.
type request struct {
	Server   server `json:"server"`
	Verifier string `json:"verifier"`
	// NamesIssuer means that the authorization server says who it is in its answer.
	NamesIssuer bool `json:"names_issuer"`
}

func (s *Service) redirectURL() string { return s.URL + callbackPath }

func digest(state string) []byte {
	sum := sha256.Sum256([]byte(state))
	return sum[:]
}

// begin returns the page at which the Caller authorizes a server.
func (s *Service) begin(ctx context.Context, c server) (string, error) {
	person := access.From(ctx).Person
	if !person.Valid {
		return "", refuse.Denied("OAuth needs a person with a browser; run `devboxes login`")
	}
	at, err := s.discover(ctx, c)
	if err != nil {
		return "", err
	}
	if c.OAuth, err = s.enrol(ctx, c, at); err != nil {
		return "", err
	}
	c.Value = ""
	state, asked := rand.Text(), request{c, oauth2.GenerateVerifier(), at.AuthorizationResponseIssParameterSupported}
	plain, err := json.Marshal(asked)
	if err != nil {
		return "", err
	}
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		err := tx.ReserveToolServer(ctx, db.ReserveToolServerParams{
			OrganizationID: c.Organization, Name: c.Name, URL: c.URL, Auth: int32(c.Auth), Header: c.Header,
			ThroughRunner: c.ThroughRunner, Runner: c.Runner, SealedCredential: s.seal(c), Lapse: "nobody has done so yet",
		})
		if err != nil {
			return err
		}
		return tx.BeginToolAuthorization(ctx, db.BeginToolAuthorizationParams{
			OrganizationID: c.Organization, Name: c.Name, PersonID: person.UUID, StateDigest: digest(state), Term: authorizationTerm,
			SealedRequest: s.Key.Seal(plain, place("authorization", c.Organization, c.Name)),
		})
	})
	config := oauth2.Config{ClientID: c.OAuth.ClientID, Endpoint: oauth2.Endpoint{AuthURL: at.AuthorizationEndpoint}, RedirectURL: s.redirectURL(), Scopes: at.scopes}
	return config.AuthCodeURL(state, oauth2.S256ChallengeOption(asked.Verifier), oauth2.SetAuthURLParam("resource", at.resource)), err
}

// AuthorizeToolServer implements tool.authorize. Only the person who began can end it, or a link
// sent to someone else would connect their account to the sender's Organization.
func (s *Service) AuthorizeToolServer(ctx context.Context, req *v1.AuthorizeToolServerRequest) (*v1.AuthorizeToolServerResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	caller := access.From(ctx)
	row, err := s.Store.TakeToolAuthorization(ctx, caller.Organization, caller.Person.UUID, digest(req.GetState()))
	if db.Missing(err) {
		return nil, refuse.NotFound(staleLink)
	} else if err != nil {
		return nil, err
	}
	plain, err := s.Key.Open(row.SealedRequest, place("authorization", caller.Organization, row.Name))
	var asked request
	if err := cmp.Or(err, json.Unmarshal(plain, &asked)); err != nil {
		return nil, fmt.Errorf("open the authorization of %s: %w", row.Name, err)
	}

	c := asked.Server
	switch issuer := req.GetIssuer(); {
	case issuer != c.OAuth.Issuer && (issuer != "" || asked.NamesIssuer):
		return nil, refuse.Invalid("the answer is not from the authorization server that was asked; begin again with `devboxes tool add`")
	case req.GetError() != "" || req.GetCode() == "":
		return nil, refuse.NotReady("%s was not authorized (%q); begin again with `devboxes tool add`", c.Name, cmp.Or(req.GetError(), "no code came back"))
	}
	c, err = s.exchange(ctx, c, url.Values{
		"grant_type": {"authorization_code"}, "code": {req.GetCode()}, "code_verifier": {asked.Verifier}, "redirect_uri": {s.redirectURL()},
	})
	if err != nil {
		return nil, refuse.NotReady("the authorization server of %s gave no token (%s); begin again with `devboxes tool add`", c.Name, c.quote(err))
	}
	connected, err := s.connect(ctx, c)
	return &v1.AuthorizeToolServerResponse{Server: connected}, err
}

// callback is where an authorization server sends the browser back to.
func (s *Service) callback(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	fail := func(status int, reason string) { web.Render(w, r, status, web.Notice("Not connected", reason)) }
	organization, err := s.Store.GetToolAuthorizationOrganization(r.Context(), digest(query.Get("state")))
	if db.Missing(err) {
		fail(http.StatusBadRequest, staleLink)
		return
	} else if err != nil {
		s.Log.Warn("could not look up an authorization", "error", err)
		fail(http.StatusServiceUnavailable, "The control plane could not answer. Reload this page.")
		return
	}
	browser, signedIn := s.Browser(w, r, organization)
	if !signedIn {
		return
	}
	res, err := api.NewToolServiceClient(browser, "http://pipe").AuthorizeToolServer(r.Context(), &v1.AuthorizeToolServerRequest{
		State: query.Get("state"), Code: query.Get("code"), Issuer: query.Get("iss"), Error: query.Get("error"),
	})
	if err != nil {
		reason, _ := refuse.Reason(err)
		fail(http.StatusBadRequest, reason)
		return
	}
	name := res.GetServer().GetName()
	web.Render(w, r, http.StatusOK, web.Notice("Connected", fmt.Sprintf("%s is connected to %s. `devboxes tool show %[1]s` lists its tools.", name, organization)))
}
