// Package toolserver is the client of a remote MCP server, for the control plane, which lists its
// tools, and the runner, which calls them. All that a server says is untrusted, and bounded here.
package toolserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devboxes/devboxes/internal/version"
)

// Endpoint is a server and the way to it.
type Endpoint struct {
	URL string
	// HTTP must check addresses, and follow no redirect to another origin.
	HTTP *http.Client
	// Credential is asked before the first request and before each call. If the server refuses the
	// answer, it is asked once more, with that value.
	Credential func(ctx context.Context, refused string) (Credential, error)
}

// Credential is a header. The zero Credential adds none.
type Credential struct{ Header, Value string }

// Secrets are what to mask: the value, and its last word, which a server may repeat without "Bearer".
func (c Credential) Secrets() []string {
	return []string{c.Value, c.Value[strings.LastIndex(c.Value, " ")+1:]}
}

// Session is an open connection. It is for one goroutine.
type Session struct {
	mcp       *mcp.ClientSession
	transport *transport
}

// Open connects to a server. It offers the server nothing: no roots, no sampling, no questions.
func Open(ctx context.Context, at Endpoint) (*Session, error) {
	s := &Session{transport: &transport{Endpoint: at}}
	if err := s.transport.renew(ctx, ""); err != nil {
		return nil, err
	}
	via := *at.HTTP
	via.Transport = s.transport
	client := mcp.NewClient(&mcp.Implementation{Name: "devboxes", Version: version.String()}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	var err error
	s.mcp, err = client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: at.URL, HTTPClient: &via, DisableStandaloneSSE: true}, nil)
	if err != nil {
		return nil, s.plain(err)
	}
	return s, nil
}

// Close takes a few seconds at most.
func (s *Session) Close() { _ = s.mcp.Close() } // a server forgets a session by itself

// plain drops the SDK's wrapping, and the URL, whose path or query may be a secret.
func (s *Session) plain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer in time (%w)", context.DeadlineExceeded)
	}
	if text := err.Error(); strings.Contains(text, s.transport.URL) {
		return errors.New(strings.ReplaceAll(text, s.transport.URL, "its URL"))
	}
	return err
}
