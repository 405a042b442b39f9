package model

import (
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/devboxes/devboxes/internal/usage"
)

// responsesTurn gathers a stream.
type responsesTurn struct {
	items    []outputItem
	response responses.Response
}

func (t *responsesTurn) add(event responses.ResponseStreamEventUnion) (last bool, err error) {
	switch event.Type {
	case "response.output_item.done":
		t.items = append(t.items, event.Item)
	case "response.completed", "response.incomplete":
		t.response, last = event.Response, true
		// An item that was cut off may appear only here.
		if all := event.Response.Output; len(all) > len(t.items) {
			t.items = append(t.items, all[len(t.items):]...)
		}
	case "response.failed":
		t.response = event.Response
		return false, streamFailure(event.Response.Error.RawJSON())
	case "error":
		return false, streamFailure(event.RawJSON())
	}
	if len(t.items) > maxParts {
		return false, errTooManyParts
	}
	return last, nil
}

func (t *responsesTurn) tokens() usage.Tokens {
	u := t.response.Usage
	return openAITokens(u.InputTokens, u.InputTokensDetails.CachedTokens, u.InputTokensDetails.CacheWriteTokens, u.OutputTokens)
}

func (t *responsesTurn) reply(model string) (Reply, error) {
	response, items := t.response, t.items
	reply := Reply{Message: Message{Role: Assistant}, Stop: Done, Tokens: t.tokens()}
	switch {
	case response.IncompleteDetails.Reason == "content_filter":
		reply.Stop = Refused
	case response.Status == responses.ResponseStatusIncomplete:
		reply.Stop = CutOff
	}

	var texts, thoughts []string
	for _, item := range items {
		for _, summary := range item.Summary {
			thoughts = append(thoughts, summary.Text)
		}
		for _, content := range item.Content {
			switch content.Type {
			case "output_text":
				texts = append(texts, content.Text)
			case "reasoning_text":
				thoughts = append(thoughts, content.Text)
			case "refusal":
				texts, reply.Stop = append(texts, content.Refusal), Refused
			}
		}
		switch item.Type {
		case "function_call":
			reply.Message.Calls = append(reply.Message.Calls, itemCall(item))
		case "custom_tool_call": // Its input is free text. Only a relayed program has such tools.
			reply.Message.Calls = append(reply.Message.Calls, newCall(item.CallID, item.Name, gjson.Get(item.RawJSON(), "input").Str))
		}
	}

	var err error
	reply.Message.Text, reply.Reasoning = paragraphs(texts), paragraphs(thoughts)
	reply.Message.Native, err = encodeNative(Responses, model, replayable(items))
	return reply, err
}

func itemCall(item outputItem) Call {
	return newCall(item.CallID, item.Name, item.Arguments.OfString)
}

// replayable returns the items that the API will take back.
func replayable(items []outputItem) []json.RawMessage {
	items = slices.DeleteFunc(items, func(item outputItem) bool { return item.Type == "message" && len(item.Content) == 0 })
	// Reasoning is refused without the item that it led to.
	for len(items) > 0 && items[len(items)-1].Type == "reasoning" {
		items = items[:len(items)-1]
	}

	var (
		parts    []json.RawMessage
		orphaned bool
	)
	for _, item := range items {
		// Reasoning with no content is a mere reference to something that was not stored.
		// Later items go without their ids, by which the API would miss it.
		if item.Type == "reasoning" && item.EncryptedContent == "" && len(item.Content) == 0 {
			orphaned = true
			continue
		}
		// sjson fails only on a bad path, and encodeNative checks the result.
		part := item.RawJSON()
		if orphaned && item.Type != "reasoning" {
			part, _ = sjson.Delete(part, "id")
		}
		if item.Type == "function_call" {
			part, _ = sjson.Set(part, "arguments", itemCall(item).sendableInput())
		}
		parts = append(parts, json.RawMessage(part))
	}
	return parts
}
