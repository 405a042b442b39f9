package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/usage"
)

// chatTurn gathers a stream, with the reasoning fields that the SDK does not know.
type chatTurn struct {
	text, reasoning strings.Builder
	// reasoningField is this server's name for reasoning, under which it goes back.
	reasoningField string
	details        reasoningDetails
	calls          []*chatCall
	open           map[int64]*chatCall // by the stream's index
	finish         string
	refused        bool
	tokens         usage.Tokens
}

type chatCall struct {
	id, name string
	input    strings.Builder
}

func (t *chatTurn) add(chunk openai.ChatCompletionChunk) {
	if u := chunk.Usage; chunk.JSON.Usage.Valid() {
		t.tokens = openAITokens(u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.PromptTokensDetails.CacheWriteTokens, u.CompletionTokens)
	}
	if len(chunk.Choices) == 0 {
		return
	}
	t.finish = cmp.Or(chunk.Choices[0].FinishReason, t.finish)
	delta := chunk.Choices[0].Delta
	t.text.WriteString(delta.Content + delta.Refusal)
	t.refused = t.refused || delta.Refusal != ""

	for _, field := range []string{"reasoning", "reasoning_content"} {
		if text := gjson.Get(delta.RawJSON(), field).Str; text != "" {
			t.reasoningField = field
			t.reasoning.WriteString(text)
			break // A server that sends both repeats itself.
		}
	}
	t.details.add(gjson.Get(delta.RawJSON(), "reasoning_details"))

	for _, piece := range delta.ToolCalls {
		call := t.open[piece.Index]
		// Some servers give every call the index 0, so a new id also starts a new call.
		if call == nil || (piece.ID != "" && call.id != "" && piece.ID != call.id) {
			call = &chatCall{}
			t.open[piece.Index], t.calls = call, append(t.calls, call)
		}
		call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, piece.Function.Name)
		call.input.WriteString(piece.Function.Arguments)
	}
}

func (t *chatTurn) reply(model string) (Reply, error) {
	reply := Reply{Message: Message{Role: Assistant, Text: t.text.String()}, Reasoning: t.reasoning.String(), Stop: Done, Tokens: t.tokens}
	switch {
	case t.refused, t.finish == "content_filter":
		reply.Stop = Refused
	case t.finish == "length":
		reply.Stop = CutOff
	}
	for _, call := range t.calls {
		if call.name == "" {
			continue
		}
		// Results pair by id, which small servers leave out or repeat.
		if call.id == "" || slices.ContainsFunc(reply.Message.Calls, func(c Call) bool { return c.ID == call.id }) {
			call.id = "call_" + rand.Text()
		}
		reply.Message.Calls = append(reply.Message.Calls, newCall(call.id, call.name, call.input.String()))
	}

	message := assistantMessage(reply.Message)
	switch details := t.details.whole(reply.Stop); {
	case len(details) > 0:
		message.SetExtraFields(map[string]any{"reasoning_details": details})
	case reply.Reasoning != "":
		message.SetExtraFields(map[string]any{t.reasoningField: reply.Reasoning})
	default:
		return reply, nil // Text and Calls are the whole turn.
	}
	part, err := json.Marshal(message)
	if err != nil {
		return Reply{}, err
	}
	reply.Message.Native, err = encodeNative(Chat, model, []json.RawMessage{part})
	return reply, err
}
