package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/operation"
	"github.com/devboxes/devboxes/proto/comments"
)

// offsetArgument is the one argument that is no field of a request.
const offsetArgument = "offset"

// tool is an operation, and what an agent needs beyond its descriptor.
type tool struct {
	operation string
	// note follows the operation's own comment.
	note string
	// hidden are the fields that an agent has no use for.
	hidden []protoreflect.Name
	// needs is a field that an agent must give, though the operation can do without it.
	needs protoreflect.Name
	run   func(context.Context, call) (string, error)
}

// call is one use of a tool.
type call struct {
	Upstream
	op      operation.Operation
	request proto.Message
	// given tells an argument that is zero from one that is absent.
	given  map[string]json.RawMessage
	offset uint32
}

// toolName has no dot, which models' APIs refuse.
func toolName(operation string) string { return strings.ReplaceAll(operation, ".", "_") }

// inToolNames rewrites the operations that a text mentions, if they are tools.
func inToolNames(text string) string {
	for _, t := range tools {
		text = strings.ReplaceAll(text, t.operation, toolName(t.operation))
	}
	return text
}

func (t tool) op() operation.Operation {
	op, _ := operation.Named(t.operation)
	return op
}

// windowed reports whether the tool can be called again for the rest of a long answer.
func windowed(op operation.Operation) bool { return op.ReadOnly() && !op.Method.IsStreamingServer() }

func (t tool) describe() *sdk.Tool {
	op := t.op()
	schema := objectSchema(op.Method.Input(), t.hidden)
	if t.needs != "" {
		schema.Required = append(schema.Required, string(t.needs))
	}
	if windowed(op) {
		schema.Properties[offsetArgument] = &jsonschema.Schema{Type: "integer", Description: "Only to read on, where an answer says that it was cut."}
	}
	description := t.note
	if !op.Method.IsStreamingServer() { // a tool does not stream, so that comment would mislead
		description = strings.TrimSpace(comments.Of(op.Method) + " " + t.note)
	}
	return &sdk.Tool{
		Name:        toolName(t.operation),
		Description: inToolNames(description),
		InputSchema: schema,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: op.ReadOnly(), DestructiveHint: new(op.GetDestructive()), OpenWorldHint: new(!op.ReadOnly())},
	}
}

// handle answers a refusal as the tool's own error, which the model reads, and not as the protocol's.
func (t tool) handle(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	c := call{Upstream: upstreamOf(ctx), op: t.op()}
	var text string
	err := t.parse(req.Params.Arguments, &c)
	if err == nil {
		text, err = t.run(ctx, c)
	}
	switch {
	case err == nil && windowed(c.op):
		text, err = window(text, int(c.offset))
	case err == nil:
		text = clip(text, maxAnswerBytes)
	}
	if err != nil {
		text = clip(c.Explain(err).Error(), maxAnswerBytes)
	}
	return &sdk.CallToolResult{IsError: err != nil, Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
}

func (t tool) parse(arguments json.RawMessage, into *call) error {
	if len(arguments) > 0 && json.Unmarshal(arguments, &into.given) != nil {
		return errors.New("give the arguments as a JSON object")
	}
	maps.DeleteFunc(into.given, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	known := t.describe().InputSchema.(*jsonschema.Schema).Properties
	fields := map[string]json.RawMessage{}
	for name, value := range into.given {
		switch {
		case known[name] == nil:
			return fmt.Errorf("there is no argument %.40q: give any of %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		case name != offsetArgument:
			fields[name] = value
		case json.Unmarshal(value, &into.offset) != nil:
			return errors.New("offset takes the number that a cut answer gave")
		}
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	into.request = into.op.NewRequest()
	if err := operation.Decode(encoded, into.request); err != nil {
		return err
	}
	if field := into.op.Method.Input().Fields().ByName(t.needs); field != nil && !into.request.ProtoReflect().Has(field) {
		return fmt.Errorf("%s: value is required", t.needs)
	}
	return nil
}

// ask runs the call's operation, whose response is a T.
func ask[T proto.Message](ctx context.Context, c call) (response T, err error) {
	err = c.Call(ctx, c.op, c.request, func(message proto.Message) error {
		response = message.(T)
		return nil
	})
	return response, err
}
