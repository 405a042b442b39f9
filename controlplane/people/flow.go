package people

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/google/uuid"
	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
)

const (
	// callbackPath follows a provider's own path. With a redirect URI and a seal for each, one
	// provider cannot be handed a code that another issued.
	callbackPath = "/callback"
	flowLifetime = 15 * time.Minute

	providerTimeout  = 15 * time.Second
	maxProviderBytes = 1 << 20
)

// provider is a site that says who someone is, by OAuth's authorization code flow.
type provider struct {
	oauth2.Config
	http *http.Client
	// identify runs with a context that holds http.
	identify func(ctx context.Context, token *oauth2.Token, nonce string) (account, error)
}

// account is what a provider says of someone.
type account struct {
	issuer, subject, name string
	// emails are those that it vouches for, the best first.
	emails []string
}

// flow is a visit to a provider. The browser keeps it, sealed, so no other can finish it.
type flow struct {
	State, Nonce, Verifier string
	Next                   string
	// SignIn is the one whose holder agreed to be known by an Organization's own provider.
	SignIn  uuid.NullUUID
	Expires time.Time
}

func flowPlace(path string) string { return "sign-in flow " + path }

// begin returns where to send the browser. path is the provider's on this control plane.
func (s *Service) begin(w http.ResponseWriter, path string, p provider, f flow) (string, error) {
	f.State, f.Nonce, f.Verifier, f.Expires = rand.Text(), rand.Text(), oauth2.GenerateVerifier(), time.Now().Add(flowLifetime)
	f.Next = localPath(f.Next)
	encoded, err := json.Marshal(f)
	if err != nil {
		return "", err
	}
	s.setCookie(w, flowCookie, base64.RawURLEncoding.EncodeToString(s.Key.Seal(encoded, flowPlace(path))), flowLifetime)
	p.RedirectURL = s.URL + path + callbackPath
	return p.AuthCodeURL(f.State, oauth2.S256ChallengeOption(f.Verifier), oidc.Nonce(f.Nonce)), nil
}

// resume returns the flow that a provider's redirect answers.
func (s *Service) resume(w http.ResponseWriter, r *http.Request, path string) (flow, error) {
	var f flow
	sealed, _ := base64.RawURLEncoding.DecodeString(s.cookie(r, flowCookie)) // the seal is the check
	encoded, err := s.Key.Open(sealed, flowPlace(path))
	if err != nil || json.Unmarshal(encoded, &f) != nil || time.Now().After(f.Expires) ||
		subtle.ConstantTimeCompare([]byte(f.State), []byte(r.FormValue("state"))) != 1 {
		return f, refuse.Invalid("This sign-in was not started in this browser at %s, or took too long.", s.URL)
	}
	s.setCookie(w, flowCookie, "", 0)
	if code := r.FormValue("error"); code != "" {
		return f, refuse.Denied("The provider did not sign you in: %s.", oneLine(code+" "+r.FormValue("error_description"), maxClientRunes))
	}
	return f, nil
}

// redeem trades the code in a provider's redirect for its word.
func (s *Service) redeem(r *http.Request, path string, p provider, f flow) (account, error) {
	ctx := oidc.ClientContext(r.Context(), p.http)
	p.RedirectURL = s.URL + path + callbackPath
	token, err := p.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return account{}, s.providerFailed(path, "trade the code for a token", err)
	}
	who, err := p.identify(ctx, token, f.Nonce)
	if err != nil {
		return account{}, s.providerFailed(path, "learn who you are", err)
	}
	return who, nil
}

func (s *Service) providerFailed(path, step string, err error) error {
	cause := causeOf(err)
	s.Log.Warn("a sign-in provider failed", "provider", path, "step", step, "cause", cause)
	return refuse.NotReady("Could not %s at the provider: %s.", step, cause)
}

// faultError is a flaw in a provider's answer, in words that quote none of it.
type faultError string

func (e faultError) Error() string { return string(e) }

// causeOf leaves out the body of a response, which libraries quote. It may repeat a client's
// secret, or be a page of a private network.
func causeOf(err error) string {
	if fault, ok := errors.AsType[faultError](err); ok {
		return fault.Error()
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return oneLine(fmt.Sprintf("it answered %d %s", refusal.Response.StatusCode, refusal.ErrorCode), maxNameRunes)
	}
	if unreachable, ok := errors.AsType[*url.Error](err); ok {
		return oneLine(unreachable.Err.Error(), 2*maxClientRunes)
	}
	return "its answer was not what the protocol asks for"
}

// operatorHTTP calls addresses that the operator chose, which may be private.
func operatorHTTP() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true // sign-ins are too far apart to share a connection
	return bounded(&http.Client{Transport: transport})
}

// bounded limits the time and size of a client's answers, which the libraries read whole.
func bounded(client *http.Client) *http.Client {
	return &http.Client{Transport: boundedTransport{client.Transport}, CheckRedirect: client.CheckRedirect, Timeout: providerTimeout}
}

type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		res.Body = http.MaxBytesReader(nil, res.Body, maxProviderBytes)
	}
	return res, err
}
