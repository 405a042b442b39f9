package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/devboxes/devboxes/internal/usage"
)

// messagesAPI speaks Anthropic Messages.
type messagesAPI struct{ service anthropic.MessageService }

// newMessages builds the service directly, because anthropic.NewClient reads the environment.
func newMessages(url, key string, t *transport) messagesAPI {
	opts := []option.RequestOption{
		option.WithBaseURL(url), option.WithHTTPClient(t), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	}
	if key != "" {
		opts = append(opts, option.WithAPIKey(key))
	}
	return messagesAPI{anthropic.NewMessageService(opts...)}
}

func (a messagesAPI) stream(ctx context.Context, req Request, without concessions) (Reply, error) {
	stream := a.service.NewStreaming(ctx, messagesParams(req, without))
	defer stream.Close()

	var turn messagesTurn
	for stream.Next() {
		event := stream.Current()
		if event.Type == "message_stop" {
			return turn.reply(req.Model)
		}
		if err := turn.add(event); err != nil {
			return Reply{}, err
		}
	}
	return Reply{}, cmp.Or[error](stream.Err(), errUnfinished)
}

func messagesParams(req Request, without concessions) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{
		Model: req.Model,
		// This marks the last block wherever it is, so earlier messages never change.
		CacheControl: anthropic.NewCacheControlEphemeralParam(),
	}
	setThinking(&params, req, without)
	if !blank(req.System) {
		params.System = []anthropic.TextBlockParam{{Text: req.System}}
	}
	for _, tool := range req.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name:        tool.Name,
			Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.Schema),
		}})
	}
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, anthropic.MessageParam{
			Role: anthropic.MessageParamRole(m.Role), Content: contentBlocks(m, req.Model),
		})
	}
	return params
}

// These name closed sets of old models. Every other id gets the current form of thinking.
var (
	beforeThinking = regexp.MustCompile(`claude-3-(5-)?[a-z]`)
	beforeAdaptive = regexp.MustCompile(`claude-(3-7-|[a-z]+-4([-.][015])?([-@]\d{8}|-latest|$))`)
	beforeXHigh    = regexp.MustCompile(`claude-[a-z]+-4[-.]6`)

	thinkingBudgets = map[string]int64{"low": 2_000, "high": 16_000, "xhigh": 24_000, "max": 24_000}
)

const minThinkingBudget = 1024

// setThinking also sets the output limit, which thinking spends.
func setThinking(params *anthropic.MessageNewParams, req Request, without concessions) {
	params.MaxTokens = cmp.Or(req.MaxTokens, 32_000)
	switch {
	case beforeThinking.MatchString(req.Model):
		params.MaxTokens = cmp.Or(req.MaxTokens, 4096)
	case without.reasoning:
	case beforeAdaptive.MatchString(req.Model):
		if budget := min(cmp.Or(thinkingBudgets[req.Effort], 8_000), params.MaxTokens*3/4); budget >= minThinkingBudget {
			params.Thinking = anthropic.ThinkingConfigParamOfEnabled(budget)
		}
	default:
		without.xhigh = beforeXHigh.MatchString(req.Model)
		params.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{Display: anthropic.ThinkingConfigAdaptiveDisplaySummarized}
		params.OutputConfig.Effort = anthropic.OutputConfigEffort(without.effort(req.Effort))
		if req.Effort == "xhigh" || req.Effort == "max" {
			params.MaxTokens = cmp.Or(req.MaxTokens, 64_000)
		}
	}
}

func contentBlocks(m Message, model string) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	for _, part := range m.nativeParts(Messages, model) {
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](part))
	}
	if blocks != nil {
		return blocks
	}
	for _, result := range m.Results {
		blocks = append(blocks, resultBlock(result))
	}
	if text := m.sendableText(); text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(text))
	}
	for _, call := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.sendableInput()), call.Name))
	}
	return blocks
}

func resultBlock(r Result) anthropic.ContentBlockParamUnion {
	block := anthropic.ToolResultBlockParam{ToolUseID: r.CallID}
	if r.Failed {
		block.IsError = anthropic.Bool(true)
	}
	if blank(r.Text) && r.Image == nil {
		r.Text = emptyTurn
	}
	if !blank(r.Text) {
		block.Content = append(block.Content, anthropic.ToolResultBlockParamContentUnion{OfText: &anthropic.TextBlockParam{Text: r.Text}})
	}
	if r.Image != nil {
		image := anthropic.NewImageBlockBase64(r.Image.MediaType, r.Image.base64())
		block.Content = append(block.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: image.OfImage})
	}
	return anthropic.ContentBlockParamUnion{OfToolResult: &block}
}

// messagesTurn gathers a stream. The SDK's Accumulate would hide a cut-off input as {}.
type messagesTurn struct {
	blocks []*contentBlock
	stop   anthropic.StopReason
	tokens usage.Tokens
}

type contentBlock struct {
	kind, id, name string
	// opening is the block as it began, with any fields that this package does not know.
	opening string
	// body is its text, its thinking or its input.
	body, signature strings.Builder
}

func (t *messagesTurn) add(event anthropic.MessageStreamEventUnion) error {
	switch event.Type {
	case "message_start":
		u := event.Message.Usage
		t.tokens = usage.Tokens{Input: u.InputTokens, Output: u.OutputTokens, CacheRead: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens}
	case "message_delta":
		t.stop = cmp.Or(event.Delta.StopReason, t.stop)
		u := event.Usage // Running totals, of which any may be left out.
		t.tokens.Output = cmp.Or(u.OutputTokens, t.tokens.Output)
		t.tokens.CacheRead = cmp.Or(u.CacheReadInputTokens, t.tokens.CacheRead)
		t.tokens.CacheWrite = cmp.Or(u.CacheCreationInputTokens, t.tokens.CacheWrite)
		t.tokens.Input = cmp.Or(u.InputTokens, t.tokens.Input)
	case "content_block_start":
		if len(t.blocks) == maxParts {
			return errTooManyParts
		}
		start := event.ContentBlock
		block := &contentBlock{kind: start.Type, id: start.ID, name: start.Name, opening: start.RawJSON()}
		block.body.WriteString(start.Text + start.Thinking)
		block.signature.WriteString(start.Signature)
		t.blocks = append(t.blocks, block)
	case "content_block_delta":
		if event.Index < 0 || event.Index >= int64(len(t.blocks)) {
			return fmt.Errorf("content block %d was never started", event.Index)
		}
		block := t.blocks[event.Index]
		block.body.WriteString(event.Delta.Text + event.Delta.Thinking + event.Delta.PartialJSON)
		block.signature.WriteString(event.Delta.Signature)
	}
	return nil
}

func (t *messagesTurn) reply(model string) (Reply, error) {
	reply := Reply{Message: Message{Role: Assistant}, Stop: Done, Tokens: t.tokens}
	switch t.stop {
	case anthropic.StopReasonMaxTokens, "model_context_window_exceeded":
		reply.Stop = CutOff
	case anthropic.StopReasonRefusal:
		reply.Stop = Refused
	}

	var (
		parts           []json.RawMessage
		texts, thoughts []string
		endsInThought   bool
	)
	for _, block := range t.blocks {
		// sjson fails only on a bad path, and encodeNative checks the result.
		part, body := block.opening, block.body.String()
		switch block.kind {
		case "text":
			if blank(body) {
				continue
			}
			texts = append(texts, body)
			part, _ = sjson.Set(part, "text", body)
		case "thinking":
			thoughts = append(thoughts, body)
			if block.signature.Len() == 0 && reply.Stop != Done {
				continue // It was cut short of its signature.
			}
			part, _ = sjson.Set(part, "thinking", body)
			part, _ = sjson.Set(part, "signature", block.signature.String())
		case "tool_use":
			call := newCall(block.id, block.name, cmp.Or(body, gjson.Get(part, "input").Raw))
			reply.Message.Calls = append(reply.Message.Calls, call)
			part, _ = sjson.SetRaw(part, "input", call.sendableInput())
		}
		parts = append(parts, json.RawMessage(part))
		endsInThought = strings.HasSuffix(block.kind, "thinking")
	}
	if endsInThought { // The API refuses such a turn.
		parts = append(parts, json.RawMessage(`{"type":"text","text":"`+emptyTurn+`"}`))
	}

	var err error
	reply.Message.Text, reply.Reasoning = paragraphs(texts), paragraphs(thoughts)
	reply.Message.Native, err = encodeNative(Messages, model, parts)
	return reply, err
}
