package model

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/usage"
)

// chatAPI speaks Chat Completions, and sends only what compatible servers have in common.
type chatAPI struct{ service openai.ChatCompletionService }

func newChat(url, key string, t *transport) chatAPI {
	return chatAPI{openai.NewChatCompletionService(openAIOptions(url, key, t)...)}
}

type chatMessage = openai.ChatCompletionMessageParamUnion

func (a chatAPI) stream(ctx context.Context, req Request, without concessions) (Reply, error) {
	stream := a.service.NewStreaming(ctx, chatParams(req, without))
	defer stream.Close()

	turn := chatTurn{open: map[int64]*chatCall{}}
	for stream.Next() {
		if turn.add(stream.Current()); len(turn.calls)+len(turn.details) > maxParts {
			return Reply{}, errTooManyParts
		}
	}
	// OpenRouter may follow a cut-off turn with an error that only says so again.
	if err := stream.Err(); err != nil && (turn.finish != "length" || classify(err).status != http.StatusBadRequest) {
		return Reply{}, err
	}
	if turn.finish == "" || turn.finish == "error" {
		return Reply{}, errUnfinished
	}
	return turn.reply(req.Model)
}

func chatParams(req Request, without concessions) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model:           req.Model,
		ReasoningEffort: shared.ReasoningEffort(without.effort(req.Effort)),
		StreamOptions:   openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	switch {
	case req.MaxTokens == 0: // Any default of ours could exceed what is left of a small model's window.
	case without.maxTokens:
		params.MaxCompletionTokens = openai.Int(req.MaxTokens)
	default:
		params.MaxTokens = openai.Int(req.MaxTokens)
	}
	for _, tool := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		function.SetExtraFields(rawSchema(tool))
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	if req.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System))
	}
	for _, m := range req.Messages {
		switch parts := m.nativeParts(Chat, req.Model); {
		case len(parts) > 0:
			params.Messages = append(params.Messages, param.Override[chatMessage](parts[0]))
		case m.Role == Assistant:
			params.Messages = append(params.Messages, chatMessage{OfAssistant: assistantMessage(m)})
		default:
			params.Messages = append(params.Messages, userMessages(m)...)
		}
	}
	return params
}

func assistantMessage(m Message) *openai.ChatCompletionAssistantMessageParam {
	var message openai.ChatCompletionAssistantMessageParam
	if text := m.sendableText(); text != "" {
		message.Content.OfString = openai.String(text)
	}
	for _, call := range m.Calls {
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.sendableInput()},
			},
		})
	}
	return &message
}

// userMessages puts images in a user message after the results, as a tool message holds only text.
func userMessages(m Message) []chatMessage {
	var (
		messages []chatMessage
		images   []openai.ChatCompletionContentPartUnionParam
	)
	for _, result := range m.Results {
		messages = append(messages, openai.ToolMessage(result.markedText(), result.CallID))
		if result.Image != nil {
			images = append(images,
				openai.TextContentPart("The image returned by call "+result.CallID+":"),
				openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: result.Image.dataURL()}))
		}
	}
	switch text := m.sendableText(); {
	case images != nil && text != "":
		return append(messages, openai.UserMessage(append(images, openai.TextContentPart(text))))
	case images != nil:
		return append(messages, openai.UserMessage(images))
	case text != "":
		return append(messages, openai.UserMessage(text))
	}
	return messages
}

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
