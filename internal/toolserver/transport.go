package toolserver

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
)

// maxResponseBytes bounds one answer, whether it is JSON or a stream of events.
const maxResponseBytes = 8 << 20

// DeniedError is a server's 401 or 403. It did not act on the request.
type DeniedError struct {
	Status int
	// Challenges are its WWW-Authenticate headers.
	Challenges []string
}

func (e *DeniedError) Error() string {
	return fmt.Sprintf("it answered %d %s", e.Status, http.StatusText(e.Status))
}

// transport adds the credential to each request.
type transport struct {
	Endpoint
	current atomic.Pointer[Credential]
	// accepted is set when the server takes a request.
	accepted atomic.Bool
}

func (t *transport) renew(ctx context.Context, refused string) error {
	credential, err := t.Credential(ctx, refused)
	if err == nil {
		t.current.Store(&credential)
	}
	return err
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := *t.current.Load()
	response, err := t.send(request.Clone(request.Context()), sent)
	denied, ok := err.(*DeniedError) //nolint:errorlint // send does not wrap it
	if !ok || denied.Status != http.StatusUnauthorized || sent.Value == "" || request.GetBody == nil {
		return response, err
	}
	if err := t.renew(request.Context(), sent.Value); err != nil {
		return nil, fmt.Errorf("%w: %w", denied, err)
	}
	if *t.current.Load() == sent {
		return nil, denied
	}
	again := request.Clone(request.Context())
	if again.Body, err = request.GetBody(); err != nil {
		return nil, err
	}
	return t.send(again, *t.current.Load())
}

func (t *transport) send(request *http.Request, credential Credential) (*http.Response, error) {
	if credential.Header != "" {
		request.Header.Set(credential.Header, credential.Value)
	}
	response, err := t.HTTP.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if status := response.StatusCode; status == http.StatusUnauthorized || status == http.StatusForbidden {
		_ = response.Body.Close()
		return nil, &DeniedError{status, response.Header.Values("WWW-Authenticate")}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		t.accepted.Store(true)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}
