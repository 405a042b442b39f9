package driver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	requestTimeout = time.Minute
	// maxResponseBytes holds a page of pull requests, each with the longest description.
	maxResponseBytes = 16 << 20
	maxErrorBytes    = 64 << 10
	maxTokenBytes    = 4096
)

// StatusError is a forge's answer of 400 or above.
type StatusError struct {
	Status int
	Header http.Header
	Detail string // the forge's own words, if they came as JSON
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Detail) }

// Client returns a copy of base for an SDK to use. It carries the token to the origin of apiURL
// alone, bounds time and size, and fails with a *StatusError where an SDK would flatten the answer
// into a string.
func (s Service) Client(base *http.Client, apiURL string) (*http.Client, error) {
	token := strings.TrimSpace(strings.TrimPrefix(s.Token, "\ufeff"))
	if len(token) > maxTokenBytes || !visibleASCII.MatchString(token) {
		return nil, permanent("the token is empty, or is more than one word: %s", s.replaceToken())
	}
	client := *cmp.Or(base, http.DefaultClient)
	client.Timeout = cmp.Or(client.Timeout, requestTimeout)
	client.Transport = &transport{cmp.Or(client.Transport, http.DefaultTransport), apiURL, token}
	return &client, nil
}

type transport struct {
	next          http.RoundTripper
	apiURL, token string
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "devboxes")
	if strings.HasPrefix(t.apiURL+"/", r.URL.Scheme+"://"+r.URL.Host+"/") {
		r.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// Gitea answers 301 for a renamed repository, which net/http would follow as a GET.
	if response.StatusCode == http.StatusMovedPermanently {
		response.StatusCode = http.StatusPermanentRedirect
	}
	if response.StatusCode < http.StatusBadRequest {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
		return response, nil
	}
	defer response.Body.Close()
	detail := strings.ReplaceAll(readDetail(response.Body), t.token, "***")
	return nil, &StatusError{Status: response.StatusCode, Header: response.Header, Detail: detail}
}

func readDetail(body io.Reader) string {
	var answer struct {
		Message string
		Errors  []struct{ Message, Field, Code string }
	}
	// A part of another shape is skipped, and a proxy's page of HTML leaves nothing.
	_ = json.NewDecoder(io.LimitReader(body, maxErrorBytes)).Decode(&answer)
	parts := []string{answer.Message}
	for _, e := range answer.Errors {
		if part := cmp.Or(e.Message, strings.TrimSpace(e.Field+" "+e.Code)); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ": ")
}
