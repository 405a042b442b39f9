package githubapp

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Placeholder is the token to give a forge's adapter whose client came from Tokens.Client.
const Placeholder = "installation-token"

// maxReuse is the longest that a permission goes unused after it was granted.
const maxReuse = 5 * time.Minute

// Tokens keeps a replica's own tokens for a while. The zero value is ready to use.
type Tokens struct {
	mu   sync.Mutex
	kept map[string]keptToken
}

type keptToken struct {
	value string
	until time.Time
}

// Client returns the App's HTTP client, set to put a token for the repository "owner/name" in place
// of Placeholder. It makes no request. Clients share tokens if their owner and the App's
// bound installations are equal too, so none is reused once its installation is unbound.
func (t *Tokens) Client(owner string, app App, repository string) *http.Client {
	client := *app.HTTP
	client.Transport = &transport{t, fmt.Sprintln(owner, app.Bound, strings.ToLower(repository)), app, repository}
	return &client
}

type transport struct {
	*Tokens
	key        string
	app        App
	repository string
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	next := t.app.HTTP.Transport
	if !strings.HasSuffix(r.Header.Get("Authorization"), Placeholder) {
		return next.RoundTrip(r)
	}
	token, err := t.token(r.Context())
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized { // it was revoked
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.kept, t.key)
	}
	return response, err
}

func (t *transport) token(ctx context.Context) (string, error) {
	now := time.Now()
	t.mu.Lock()
	kept := t.kept[t.key]
	t.mu.Unlock()
	if now.Before(kept.until) {
		return kept.value, nil
	}
	token, err := t.app.Token(ctx, t.repository, Collaborate)
	if err != nil {
		return "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept == nil {
		t.kept = map[string]keptToken{}
	}
	maps.DeleteFunc(t.kept, func(_ string, old keptToken) bool { return now.After(old.until) })
	t.kept[t.key] = keptToken{token.Value, now.Add(min(token.Lifetime/2, maxReuse))}
	return token.Value, nil
}
