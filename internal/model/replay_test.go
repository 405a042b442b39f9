package model_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/usage"
)

// recording reads a real service's response from beside the repository, where there is one.
func recording(t *testing.T, name string) string {
	t.Helper()
	payloads := filepath.Join("..", "..", "..", "shared", "payloads")
	if _, err := os.Stat(payloads); errors.Is(err, fs.ErrNotExist) {
		t.Skip("no recordings in ../shared/payloads")
	}
	body, err := os.ReadFile(filepath.Join(payloads, name))
	require.NoError(t, err)
	return string(body)
}

// replay returns the Reply to a stream, and the request that sends it back.
func replay(t *testing.T, api model.API, stream string) (model.Reply, gjson.Result) {
	t.Helper()
	provider := canned{body: stream}
	client := provider.client(t, api)
	reply, err := client.Complete(t.Context(), task())
	require.NoError(t, err)

	req := answered(task(), reply)
	req.Messages = checkpointed(t, req.Messages)
	_, err = client.Complete(t.Context(), req)
	require.NoError(t, err)
	require.True(t, gjson.Valid(provider.requests[1]))
	return reply, gjson.Parse(provider.requests[1])
}

func callsOf(reply model.Reply) string {
	var calls []string
	for _, call := range reply.Message.Calls {
		calls = append(calls, call.Name+call.Input)
	}
	return strings.Join(calls, " ")
}

func TestRecordedCalls(t *testing.T) {
	t.Parallel()
	const arithmetic = `add{"a": 2, "b": 3} multiply{"a": 2, "b": 3}`
	for _, tc := range []struct {
		api         model.API
		file, calls string
		tokens      usage.Tokens
	}{
		{model.Messages, "anthropic/parallel-tool-calls.sse", arithmetic, usage.Tokens{Input: 502, Output: 137}},
		{model.Messages, "anthropic/thinking-tool-call.sse", `weather{"location": "Florence, Italy"}`, usage.Tokens{Input: 424, Output: 119}},
		{model.Responses, "openai-responses/parallel-tool-calls.sse", `add{"a":2,"b":3} multiply{"a":2,"b":3}`, usage.Tokens{Input: 109, Output: 223}},
		{model.Responses, "openai-responses/reasoning-summary-tool-call.sse", `weather{"location":"Florence, Italy"}`, usage.Tokens{Input: 63, Output: 121}},
		{model.Chat, "openai-chat/parallel-tool-calls.sse", arithmetic, usage.Tokens{Input: 106, Output: 50}},
		{model.Chat, "openai-chat/openrouter-reasoning-tool-call.sse", `weather{"location": "Florence, Italy"}`, usage.Tokens{Input: 607, Output: 143}},
	} {
		t.Run(tc.file, func(t *testing.T) {
			t.Parallel()
			reply, _ := replay(t, tc.api, recording(t, tc.file))
			assert.Equal(t, model.Done, reply.Stop)
			assert.Equal(t, tc.calls, callsOf(reply))
			assert.Equal(t, tc.tokens, reply.Tokens)
		})
	}
}

func TestRecordedReasoningGoesBackIntact(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		api                          model.API
		file, seal, path, text, name string
	}{
		{model.Messages, "anthropic/thinking-tool-call.sse", `"signature":"([^"]+)`, "messages.1.content.0", "thinking", "signature"},
		{model.Responses, "openai-responses/reasoning-summary-tool-call.sse", `item.done".*"encrypted_content":"([^"]+)`, "input.1", "summary.0.text", "encrypted_content"},
		{model.Chat, "openai-chat/openrouter-reasoning-tool-call.sse", `"signature":"([^"]+)`, "messages.2.reasoning_details.0", "text", "signature"},
	} {
		t.Run(tc.file, func(t *testing.T) {
			t.Parallel()
			stream := recording(t, tc.file)
			reply, next := replay(t, tc.api, stream)
			assert.Contains(t, reply.Reasoning, "Florence")
			assert.Equal(t, reply.Reasoning, next.Get(tc.path).Get(tc.text).Str)
			assert.Equal(t, regexp.MustCompile(tc.seal).FindStringSubmatch(stream)[1], next.Get(tc.path).Get(tc.name).Str)
		})
	}
}

func TestRecordedTrouble(t *testing.T) {
	t.Parallel()
	reply, next := replay(t, model.Messages, recording(t, "anthropic/max-tokens-in-tool-call.sse"))
	assert.Equal(t, model.CutOff, reply.Stop)
	assert.True(t, strings.HasSuffix(callsOf(reply), `"Filing taxes`))
	assert.Equal(t, "{}", next.Get("messages.1.content.1.input").Raw)

	reply, next = replay(t, model.Chat, recording(t, "openai-chat/openrouter-length-then-error.sse"))
	assert.Equal(t, model.CutOff, reply.Stop)
	assert.NotEmpty(t, next.Get("messages.2.content").Str)

	groq := canned{body: recording(t, "openai-chat/groq-error-mid-stream.sse")}
	_, err := groq.client(t, model.Chat).Complete(t.Context(), task())
	require.ErrorContains(t, err, "Tool call validation failed")
	assert.Len(t, groq.requests, 8)
}

func TestMessagesKeepsBlocksThatItDoesNotRead(t *testing.T) {
	t.Parallel()
	const blocks = `{"type":"redacted_thinking","data":"opaque"},{"type":"tool_use","id":"a","name":"shell","input":{"command":"ls"},"caller":{"type":"direct"}}`
	each := gjson.Parse("[" + blocks + "]").Array()
	reply, next := replay(t, model.Messages, sse(
		`{"type":"content_block_start","index":0,"content_block":`+each[0].Raw+`}`,
		`{"type":"content_block_start","index":1,"content_block":`+each[1].Raw+`}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9}}`,
		`{"type":"message_stop"}`))
	assert.Equal(t, `shell{"command":"ls"}`, callsOf(reply))
	assert.JSONEq(t, "["+blocks+"]", next.Get("messages.1.content").Raw)
}

func TestResponsesQuirks(t *testing.T) {
	t.Parallel()
	reply, next := replay(t, model.Responses, sse(`{"type":"response.incomplete","response":{"status":"incomplete","output":[`+
		`{"type":"reasoning","id":"rs_1","summary":[]},{"type":"function_call","id":"fc_1","call_id":"a","name":"shell","arguments":"{\"comm"}]}}`))
	assert.Equal(t, model.CutOff, reply.Stop)
	assert.JSONEq(t, `{"type":"function_call","call_id":"a","name":"shell","arguments":"{}"}`, next.Get("input.1").Raw,
		"reasoning that was not stored is left out, with the id that points to it")

	reply, _ = replay(t, model.Responses, sse(`{"type":"response.completed","response":{"status":"completed","output":[`+
		`{"type":"message","role":"assistant","content":[{"type":"refusal","refusal":"No."}]}]}}`))
	assert.Equal(t, model.Refused, reply.Stop)
	assert.Equal(t, "No.", reply.Message.Text)

	flat := canned{body: sse(`{"type":"error","code":"context_length_exceeded","message":"Too much."}`)}
	_, err := flat.client(t, model.Responses).Complete(t.Context(), task())
	assert.ErrorIs(t, err, model.ErrOverflow)
}

func TestChatQuirks(t *testing.T) {
	t.Parallel()
	delta := func(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }
	const finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

	reply, next := replay(t, model.Chat, strings.ReplaceAll(sse(
		delta(`"reasoning_content":"Look "`), delta(`"reasoning_content":"first."`),
		delta(`"tool_calls":[{"index":0,"id":"a","function":{"name":"one","arguments":"{}"}}]`),
		delta(`"tool_calls":[{"index":0,"id":"b","function":{"name":"two","arguments":"{}"}}]`),
		delta(`"tool_calls":[{"index":1,"id":"b","function":{"name":"three"}},{"index":2,"function":{"name":"four"}}]`),
		finish), "\n", "\r\n"))
	assert.Equal(t, "one{} two{} three{} four{}", callsOf(reply))
	assert.Equal(t, "Look first.", next.Get("messages.2.reasoning_content").Str)
	ids := map[string]bool{"": true}
	for _, call := range reply.Message.Calls {
		assert.False(t, ids[call.ID], "every call has an id of its own")
		ids[call.ID] = true
	}

	late := canned{body: sse(delta(`"content":"Done."`), finish, `{"error":{"code":402,"message":"Out of credit."}}`)}
	_, err := late.client(t, model.Chat).Complete(t.Context(), task())
	assert.ErrorContains(t, err, "Out of credit.")
}
