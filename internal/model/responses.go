package model

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
	"github.com/tidwall/sjson"
)

// responsesAPI speaks OpenAI Responses. Nothing is stored there: each request replays every item.
type responsesAPI struct{ service responses.ResponseService }

func newResponses(url, key string, t *transport) responsesAPI {
	return responsesAPI{responses.NewResponseService(openAIOptions(url, key, t)...)}
}

// minOutputTokens is the lowest limit that the API accepts.
const minOutputTokens = 16

type (
	inputItem  = responses.ResponseInputItemUnionParam
	outputItem = responses.ResponseOutputItemUnion
)

func (a responsesAPI) stream(ctx context.Context, req Request, without concessions) (Reply, error) {
	stream := a.service.NewStreaming(ctx, responsesParams(req, without))
	defer stream.Close()

	var items []outputItem
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_item.done":
			if items = append(items, event.Item); len(items) > maxParts {
				return Reply{}, errTooManyParts
			}
		case "response.completed", "response.incomplete":
			// An item that was cut off may appear only here.
			if all := event.Response.Output; len(all) > len(items) {
				items = append(items, all[len(items):]...)
			}
			return responsesReply(req.Model, event.Response, items)
		case "response.failed":
			return Reply{}, streamFailure(event.Response.Error.RawJSON())
		case "error":
			return Reply{}, streamFailure(event.RawJSON())
		}
	}
	return Reply{}, cmp.Or[error](stream.Err(), errUnfinished)
}

func responsesParams(req Request, without concessions) responses.ResponseNewParams {
	params := responses.ResponseNewParams{Model: req.Model, Store: openai.Bool(false)}
	if req.System != "" {
		params.Instructions = openai.String(req.System)
	}
	if req.MaxTokens > 0 {
		params.MaxOutputTokens = openai.Int(max(req.MaxTokens, minOutputTokens))
	}
	if req.CacheKey != "" {
		params.PromptCacheKey = openai.String(digest(req.CacheKey))
	}
	if !without.reasoning {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
		params.Reasoning.Effort = shared.ReasoningEffort(without.effort(req.Effort))
		if !without.summary {
			params.Reasoning.Summary = shared.ReasoningSummaryAuto
		}
	}
	for _, tool := range req.Tools {
		function := responses.FunctionToolParam{Name: tool.Name, Description: openai.String(tool.Description), Strict: openai.Bool(false)}
		function.SetExtraFields(rawSchema(tool))
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &function})
	}
	for _, m := range req.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, inputItems(m, req.Model)...)
	}
	return params
}

func inputItems(m Message, model string) []inputItem {
	var items []inputItem
	for _, part := range m.nativeParts(Responses, model) {
		items = append(items, param.Override[inputItem](part))
	}
	if items != nil {
		return items
	}
	for _, result := range m.Results {
		items = append(items, resultItem(result))
	}
	if text := m.sendableText(); text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(text, responses.EasyInputMessageRole(m.Role)))
	}
	for _, call := range m.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.sendableInput(), call.ID, call.Name))
	}
	return items
}

func resultItem(r Result) inputItem {
	item := responses.ResponseInputItemParamOfFunctionCallOutput(r.markedText())
	if r.Image != nil {
		item = responses.ResponseInputItemParamOfFunctionCallOutput(responses.ResponseFunctionCallOutputItemListParam{
			{OfInputText: &responses.ResponseInputTextContentParam{Text: r.markedText()}},
			{OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: openai.String(r.Image.dataURL())}},
		})
	}
	item.OfFunctionCallOutput.CallID = openai.String(r.CallID)
	return item
}

func responsesReply(model string, response responses.Response, items []outputItem) (Reply, error) {
	if len(items) > maxParts {
		return Reply{}, errTooManyParts
	}
	u := response.Usage
	reply := Reply{
		Message: Message{Role: Assistant},
		Stop:    Done,
		Tokens:  openAITokens(u.InputTokens, u.InputTokensDetails.CachedTokens, u.InputTokensDetails.CacheWriteTokens, u.OutputTokens),
	}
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
		if item.Type == "function_call" {
			reply.Message.Calls = append(reply.Message.Calls, itemCall(item))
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
