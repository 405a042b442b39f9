package model_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(f roundTripper) *http.Client { return &http.Client{Transport: f} }

// canned answers in memory with fixed bytes, for what the stand-in is too well behaved to send.
type canned struct {
	status int
	header http.Header
	body   string
	// stream, if set, replaces body.
	stream func(*http.Request) io.Reader

	requests []string
}

func (c *canned) client(t *testing.T, api model.API) model.Client {
	t.Helper()
	client, err := model.New(model.Endpoint{API: api, URL: "http://provider.invalid", Key: key, HTTP: through(c.answer)}, model.WithBackoff(time.Microsecond))
	require.NoError(t, err)
	return client
}

func (c *canned) answer(r *http.Request) (*http.Response, error) {
	sent, err := io.ReadAll(r.Body)
	c.requests = append(c.requests, string(sent))
	var body io.Reader = strings.NewReader(c.body)
	if c.stream != nil {
		body = c.stream(r)
	}
	return &http.Response{StatusCode: max(c.status, http.StatusOK), Header: c.header, Body: io.NopCloser(body), Request: r}, err
}

func sse(events ...string) string {
	return "event: message\ndata: " + strings.Join(events, "\n\nevent: message\ndata: ") + "\n\n"
}
