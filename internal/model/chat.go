package model

import (
	"context"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"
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
	case req.MaxTokens == 0, without.limit: // Any default of ours could exceed what is left of a small model's window.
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
