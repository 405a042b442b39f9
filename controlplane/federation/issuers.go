package federation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	maxIssuers = 1000
	// keptFor is the longest that a key is trusted after its issuer withdrew it.
	keptFor        = time.Hour
	maxAnswerBytes = 128 << 10
	callLimit      = 10 * time.Second
	// A token with an unknown key has the keys fetched again, so strangers could otherwise flood an issuer.
	callsPerSecond, callBurst = 1, 20
)

// issuers keeps what this replica has learnt of the issuers that federations name.
type issuers struct {
	http        *http.Client
	known       *lru.Cache[string, *issuer]
	discovering singleflight.Group
}

// issuer is also the transport for calls to it.
type issuer struct {
	url   string
	next  http.RoundTripper
	calls *rate.Limiter

	// Only the one call that is discovering it touches these.
	verifier *oidc.IDTokenVerifier
	until    time.Time
}

func newIssuers(client *http.Client) *issuers {
	known, _ := lru.New[string, *issuer](maxIssuers) // it fails only for a size below 1
	return &issuers{http: client, known: known}
}

// verify checks a token's signature, issuer and times, and leaves its audience to the caller.
func (is *issuers) verify(ctx context.Context, url, token string) error {
	verifier, err := is.verifier(ctx, url)
	if err == nil {
		_, err = verifier.Verify(ctx, token)
	}
	return err
}

// verifier discovers an issuer once for all who are waiting.
func (is *issuers) verifier(ctx context.Context, url string) (*oidc.IDTokenVerifier, error) {
	found, err, _ := is.discovering.Do(url, func() (any, error) {
		i, ok := is.known.Get(url)
		if !ok {
			i = &issuer{url: url, next: is.http.Transport, calls: rate.NewLimiter(callsPerSecond, callBurst)}
			is.known.Add(url, i)
		}
		if time.Now().After(i.until) {
			provider, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), &http.Client{Transport: i, Timeout: callLimit}), url)
			if err != nil {
				return nil, err
			}
			i.verifier, i.until = provider.Verifier(&oidc.Config{SkipClientIDCheck: true}), time.Now().Add(keptFor)
		}
		return i.verifier, nil
	})
	verifier, _ := found.(*oidc.IDTokenVerifier)
	return verifier, err
}

// RoundTrip stays at the issuer's origin, which is the one that its admin was allowed to name.
func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(i.url+"/", r.URL.Scheme+"://"+r.URL.Host+"/") {
		return nil, fmt.Errorf("the issuer points to another host, %s", r.URL.Host)
	}
	if !i.calls.Allow() {
		return nil, errors.New("the issuer has been called too often")
	}
	response, err := i.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
