package toolserver_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/testenv/mcptest"
	"github.com/devboxes/devboxes/internal/toolserver"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func open(t *testing.T, url string, value func(refused string) string) (*toolserver.Session, error) {
	session, err := toolserver.Open(t.Context(), toolserver.Endpoint{
		URL: url, HTTP: egress.Policy{Local: true}.HTTPClient(),
		Credential: func(_ context.Context, refused string) (toolserver.Credential, error) {
			return toolserver.Credential{Header: "X-Key", Value: value(refused)}, nil
		},
	})
	if err == nil {
		t.Cleanup(session.Close)
	}
	return session, err
}

func TestACallSaysWhetherItMayHaveTakenEffect(t *testing.T) {
	t.Parallel()
	for _, stateless := range []bool{false, true} {
		tracker := mcptest.Start(t, mcptest.Options{Header: "X-Key", Value: "new", Stateless: stateless})
		regional := &v1.Tool{Name: "regional", InputSchema: `{"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}`}
		for name, result := range map[string]*mcp.CallToolResult{
			"flood":    mcptest.Text(strings.Repeat("x", 9<<20)),
			"regional": {Content: []mcp.Content{&mcp.TextContent{Text: "A chart"}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("png")}}},
		} {
			tracker.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(regional.GetInputSchema())},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return result, nil })
		}
		renewal := "new"
		session, err := open(t, tracker.URL, func(refused string) string {
			if refused == "" {
				return "old"
			}
			return renewal
		})
		require.NoError(t, err)
		call := func(tool *v1.Tool, arguments string) (toolserver.Result, error) {
			return session.Call(t.Context(), tool, json.RawMessage(arguments))
		}
		resolve := &v1.Tool{Name: "Resolve.Issue"}

		res, err := call(resolve, `{"id": "BUG-1"}`)
		require.NoError(t, err)
		assert.Equal(t, toolserver.Result{Text: "Resolved BUG-1"}, res)
		res, err = call(regional, `{"region": "eu"}`)
		require.NoError(t, err)
		assert.Equal(t, "A chart\n[An image or a sound was left out]", res.Text)
		for _, tool := range []*v1.Tool{resolve, {Name: "missing"}} {
			res, err = call(tool, `{"id": 1}`)
			require.NoError(t, err)
			assert.True(t, res.Failed)
		}

		renewal = "old"
		_, err = call(resolve, `{"id": "BUG-2"}`)
		require.ErrorContains(t, err, "401")
		require.NotErrorIs(t, err, toolserver.ErrUnknown)
		assert.Equal(t, []string{"BUG-1"}, tracker.Resolved())
		renewal = "new"
		_, err = call(&v1.Tool{Name: "flood"}, `{}`)
		require.ErrorIs(t, err, toolserver.ErrUnknown)
	}
}

func TestACredentialFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	t.Cleanup(elsewhere.Close)
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(moved.Close)
	_, err := open(t, moved.URL+"/secret-path", func(string) string { return "key" })
	require.ErrorContains(t, err, "another origin")
	assert.NotContains(t, err.Error(), "secret-path")
	assert.False(t, reached.Load())
}
