package mcp

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"connectrpc.com/connect"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxCalls is the operations that one HTTP request may cause. A tool call makes two, but old
// versions of the protocol let a request be a batch.
const maxCalls = 32

// Mount serves MCP over streamable HTTP. It keeps nothing between requests, so any replica serves any.
func Mount(mux *http.ServeMux, calls *pipe.Pipe, log *slog.Logger) {
	server := newServer()
	protocol := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessageBytes, Logger: log,
		// It would refuse a reverse proxy on the same machine. The check of Origin does its job.
		DisableLocalhostProtection: true,
	})
	serve := func(w http.ResponseWriter, r *http.Request) {
		// A browser names an origin on every POST, even after DNS rebinding has made it look like ours.
		if r.Header.Get("Origin") != "" {
			http.Error(w, "MCP is not served to web pages: send no Origin header", http.StatusForbidden)
			return
		}
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			turnAway(w, refuse.Unknown("no token was sent; set the header Authorization: Bearer TOKEN"))
			return
		}
		origin := pipe.Origin{Channel: "mcp", Address: r.RemoteAddr, Token: token, Organization: r.Header.Get(v1.OrganizationHeader)}
		upstream := Upstream{operation.Client{HTTP: &rationed{next: calls.Client(origin)}, URL: pipe.URL, Options: connect.WithClientOptions()}, explain}
		if _, err := upstream.allowed(r.Context()); err != nil { // before a stranger's body is read
			turnAway(w, err)
			return
		}
		protocol.ServeHTTP(w, r.WithContext(upstream.onto(r.Context())))
	}
	mux.HandleFunc("/mcp", serve)
	mux.HandleFunc("/mcp/{$}", serve)
}

func explain(err error) error {
	if reason, ok := refuse.Reason(err); ok {
		return errors.New(reason)
	}
	return err
}

// turnAway never answers 404, which an MCP client takes to mean that it should reconnect.
func turnAway(w http.ResponseWriter, err error) {
	status := http.StatusForbidden
	refusal, _ := errors.AsType[*connect.Error](err)
	switch connect.CodeOf(err) {
	case connect.CodeUnauthenticated:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Bearer realm="devboxes"`)
	case connect.CodeResourceExhausted:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", refusal.Meta().Get("Retry-After"))
	case connect.CodeInternal, connect.CodeUnavailable, connect.CodeUnknown:
		status = http.StatusServiceUnavailable
	}
	http.Error(w, explain(err).Error(), status)
}

// rationed passes on maxCalls calls.
type rationed struct {
	next connect.HTTPClient
	made atomic.Int32
}

func (c *rationed) Do(r *http.Request) (*http.Response, error) {
	if c.made.Add(1) > maxCalls {
		return nil, fmt.Errorf("one request may run %d operations; send fewer calls in a batch", maxCalls)
	}
	return c.next.Do(r)
}
