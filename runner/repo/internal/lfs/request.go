package lfs

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/egress"
)

const (
	maxSilence   = 2 * time.Minute
	maxRedirects = 5
)

// ErrTransient marks a network or server failure, which may pass.
var ErrTransient = errors.New("the LFS transfer failed")

// do makes one request, and gives the body of a good answer to read, if there is one.
func (s Server) do(ctx context.Context, method string, to action, body *io.SectionReader, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server was silent for %s", maxSilence)) })
	defer silence.Stop()

	request, err := s.request(ctx, method, to)
	if err != nil {
		return err
	}
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(watched{body, silence}), body.Size()
	}
	response, err := (&http.Client{Transport: s.Transport, CheckRedirect: s.redirect}).Do(request)
	if err != nil {
		return classify(errors.Unwrap(err)) // less the address, which may be signed
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return refusal(response)
	}
	if read == nil {
		return nil
	}
	return read(watched{response.Body, silence})
}

func (s Server) request(ctx context.Context, method string, to action) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.Href, nil)
	if err != nil {
		return nil, errors.New("the server named an address that is not valid")
	}
	switch method {
	case http.MethodPost:
		request.Header.Set("Accept", mediaType)
		request.Header.Set("Content-Type", mediaType)
	case http.MethodPut:
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	home := sameOrigin(request.URL, s.Endpoint)
	if home && s.Basic != "" {
		request.Header.Set("Authorization", "Basic "+s.Basic)
	}
	for name, value := range to.Header {
		// Some servers hand back the header that they were sent.
		if home || !s.reveals(value) {
			request.Header.Set(name, value)
		}
	}
	return request, s.check(request.URL)
}

func (s Server) reveals(text string) bool {
	credential, _ := base64.StdEncoding.DecodeString(s.Basic)
	_, token, _ := strings.Cut(string(credential), ":")
	return token != "" && (strings.Contains(text, s.Basic) || strings.Contains(text, token))
}

// addressError is an address that a server may not send the Runner to.
type addressError struct{ origin string }

func (e addressError) Error() string {
	return fmt.Sprintf("the server points to %s, which is less secure or more private than the server itself", e.origin)
}

func (s Server) check(to *url.URL) error {
	if to.Scheme != "https" && to.Scheme != s.Endpoint.Scheme || egress.IsLoopbackHost(to.Hostname()) && !egress.IsLoopbackHost(s.Endpoint.Hostname()) {
		return addressError{to.Scheme + "://" + to.Host}
	}
	return nil
}

// redirect lets a download go on to object storage, with none of its headers.
func (s Server) redirect(next *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	if !sameOrigin(next.URL, via[0].URL) {
		clear(next.Header)
	}
	return s.check(next.URL)
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func classify(err error) error {
	_, refused := errors.AsType[*egress.RefusedError](err)
	_, misdirected := errors.AsType[addressError](err)
	if refused || misdirected {
		return err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: name the certificate authority in SSL_CERT_FILE on the Runner", err)
	}
	return fmt.Errorf("%w: %w", ErrTransient, err)
}

func refusal(response *http.Response) error {
	var said struct {
		Message string `json:"message"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&said) // it need not say more
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("the server answered %d: %s", response.StatusCode, said.Message), ": "))
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return classify(err)
	}
	return err
}

// watched is a body whose every read puts off the deadline for silence.
type watched struct {
	io.Reader
	silence *time.Timer
}

func (w watched) Read(buffer []byte) (int, error) {
	n, err := w.Reader.Read(buffer)
	w.silence.Reset(maxSilence)
	if err != nil && !errors.Is(err, io.EOF) {
		err = classify(err)
	}
	return n, err
}
