// Package mcp offers the operations to other agents, as a Model Context Protocol server. It is a
// client of those operations like any other, so the Guard decides all that a tool may do.
package mcp

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devboxes/devboxes/internal/operation"
	"github.com/devboxes/devboxes/internal/version"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// maxMessageBytes fits the longest task, even with every character escaped.
const maxMessageBytes = 1 << 20

//go:embed instructions.md
var instructions string

// Upstream is a control plane, as one caller reaches it.
type Upstream struct {
	operation.Client
	// Explain puts an operation's error into words.
	Explain func(error) error
}

// upstreamKey holds a connection's Upstream, so that one server can serve every caller.
type upstreamKey struct{}

func (u Upstream) onto(ctx context.Context) context.Context {
	return context.WithValue(ctx, upstreamKey{}, u)
}

func upstreamOf(ctx context.Context) Upstream { return ctx.Value(upstreamKey{}).(Upstream) }

// allowed returns the operations that the caller may run now.
func (u Upstream) allowed(ctx context.Context) ([]string, error) {
	res, err := api.NewOrganizationServiceClient(u.HTTP, u.URL, u.Options).GetOrganization(ctx, &v1.GetOrganizationRequest{})
	return res.GetOperations(), err
}

// Serve speaks to one client until its input or ctx ends. It fails at once if the control plane
// does not know the caller.
func Serve(ctx context.Context, upstream Upstream, in io.Reader, out io.Writer) error {
	if _, err := upstream.allowed(ctx); err != nil {
		return err
	}
	if err := newServer().Run(upstream.onto(ctx), &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}}); err != nil {
		return fmt.Errorf("the exchange with the MCP client broke off: %w", err)
	}
	return nil
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func newServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "devboxes", Version: version.String()}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}, // it sends no notifications
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	for _, t := range tools {
		server.AddTool(t.describe(), t.handle)
	}
	server.AddReceivingMiddleware(listOnlyAllowed)
	return server
}

// listOnlyAllowed hides tools, and no more: the Guard refuses a hidden one, and names what is missing.
func listOnlyAllowed(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, req)
		list, listing := result.(*sdk.ListToolsResult)
		if err != nil || !listing {
			return result, err
		}
		upstream := upstreamOf(ctx)
		allowed, err := upstream.allowed(ctx)
		if err != nil {
			return nil, upstream.Explain(err)
		}
		list.Tools = slices.DeleteFunc(list.Tools, func(t *sdk.Tool) bool {
			return !slices.ContainsFunc(allowed, func(name string) bool { return toolName(name) == t.Name })
		})
		return list, nil
	}
}
