package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/devboxes/devboxes/internal/usage"
)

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
