package toolserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// ErrUnknown marks the failure of a call that the server may have acted on all the same.
var ErrUnknown = errors.New("no answer came")

// Result is what a tool returned, as text. It is neither masked nor cut.
type Result struct {
	Text   string
	Failed bool
}

// Call calls a tool once. After an error, open another Session.
func (s *Session) Call(ctx context.Context, tool *v1.Tool, arguments json.RawMessage) (Result, error) {
	if err := s.transport.renew(ctx, ""); err != nil {
		return Result{}, err
	}
	// Such arguments go in headers too, which the SDK does only for a tool that it has seen listed.
	if strings.Contains(tool.GetInputSchema(), `"x-mcp-header"`) {
		if _, _, err := s.List(ctx); err != nil {
			return Result{}, err
		}
	}
	s.transport.accepted.Store(false)
	res, err := s.mcp.CallTool(ctx, &mcp.CallToolParams{Name: tool.GetName(), Arguments: arguments})
	refusal, _ := errors.AsType[*jsonrpc.Error](err)
	switch _, denied := errors.AsType[*DeniedError](err); {
	case (denied || errors.Is(err, mcp.ErrSessionMissing)) && !s.transport.accepted.Load():
		return Result{}, s.plain(err)
	case refusal != nil && (refusal.Code == jsonrpc.CodeInvalidParams || refusal.Code == jsonrpc.CodeMethodNotFound):
		return Result{Text: "The server refused the call: " + refusal.Message, Failed: true}, nil
	case err != nil:
		return Result{}, fmt.Errorf("%w: %w", ErrUnknown, s.plain(err))
	case res.NeedsInput():
		return Result{Text: "The tool wants more input from a person, which devboxes cannot give it.", Failed: true}, nil
	}
	return Result{Text: textOf(res), Failed: res.IsError}, nil
}

func textOf(res *mcp.CallToolResult) string {
	var parts []string
	for _, content := range res.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, content.Text)
		case *mcp.ResourceLink:
			parts = append(parts, content.Name+": "+content.URI)
		case *mcp.EmbeddedResource:
			if content.Resource != nil && content.Resource.Text != "" {
				parts = append(parts, content.Resource.Text)
				continue
			}
			parts = append(parts, "[A file that is not text was left out]")
		default:
			parts = append(parts, "[An image or a sound was left out]")
		}
	}
	if len(parts) == 0 && res.StructuredContent != nil {
		encoded, _ := json.Marshal(res.StructuredContent) // It was JSON a moment ago.
		return string(encoded)
	}
	return strings.Join(parts, "\n")
}
