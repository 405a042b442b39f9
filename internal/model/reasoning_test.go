package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestEachModelGetsParametersThatItAccepts(t *testing.T) {
	t.Parallel()
	const adaptive = `"thinking":{"type":"adaptive","display":"summarized"}`
	for _, tc := range []struct {
		api           model.API
		model, effort string
		maxTokens     int64
		want          string
		refusals      int
	}{
		{model.Messages, "claude-opus-5-5", "", 0, `{"max_tokens":32000,` + adaptive + `}`, 0},
		{model.Messages, "claude-opus-12", "max", 0, `{"max_tokens":64000,` + adaptive + `,"output_config":{"effort":"max"}}`, 0},
		{model.Messages, "claude-opus-4-8", "xhigh", 900, `{"max_tokens":900,` + adaptive + `,"output_config":{"effort":"xhigh"}}`, 0},
		{model.Messages, "claude-sonnet-4-6", "xhigh", 900, `{"max_tokens":900,` + adaptive + `,"output_config":{"effort":"high"}}`, 0},
		{model.Messages, "claude-haiku-4-5-20251001", "high", 0, `{"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":16000}}`, 0},
		{model.Messages, "claude-sonnet-4-20250514", "max", 4000, `{"max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":3000}}`, 0},
		{model.Messages, "claude-haiku-4-5", "", 1000, `{"max_tokens":1000}`, 0},
		{model.Messages, "claude-3-5-haiku-latest", "high", 0, `{"max_tokens":4096}`, 0},
		{model.Responses, "gpt-6.2-sol", "", 0, `{"reasoning":{"summary":"auto"}}`, 0},
		{model.Responses, "gpt-6.2-sol", "max", 5, `{"max_output_tokens":16,"reasoning":{"effort":"max","summary":"auto"}}`, 0},
		{model.Responses, "gpt-5-mini", "max", 0, `{"reasoning":{"effort":"high","summary":"auto"}}`, 2},
		{model.Responses, "gpt-4.1", "high", 0, `{}`, 1},
		{model.Responses, "gpt-4.1", "", 0, `{}`, 2},
		{model.Chat, "qwen3:32b", "", 0, `{}`, 0},
		{model.Chat, "qwen3:32b", "low", 500, `{"max_tokens":500,"reasoning_effort":"low"}`, 0},
		{model.Chat, "gpt-5.5", "", 500, `{"max_completion_tokens":500}`, 1},
		{model.Chat, "gpt-4o", "high", 32_000, `{}`, 2},
	} {
		t.Run(tc.model+" "+tc.effort, func(t *testing.T) {
			t.Parallel()
			client, server := start(t, tc.api, modeltest.Sequence(modeltest.Turn{Calls: []model.Call{modeltest.Call("shell", "{}")}}))
			req := task()
			req.Model, req.Effort, req.MaxTokens = tc.model, tc.effort, tc.maxTokens
			for range 2 {
				reply, err := client.Complete(t.Context(), req)
				require.NoError(t, err)
				req = answered(req, reply)
			}

			const parameters = `{max_tokens,max_output_tokens,max_completion_tokens,thinking,output_config,reasoning,reasoning_effort}`
			assert.JSONEq(t, tc.want, gjson.GetBytes(server.Requests()[1].Body, parameters).Raw)
			assert.Len(t, server.Refusals(), tc.refusals, "a model turns a parameter down only once")
		})
	}
}

func TestOllamaModelWithoutThinking(t *testing.T) {
	t.Parallel()
	client, _ := start(t, model.Chat, func(c modeltest.Conversation) modeltest.Turn {
		if c.Effort != "" {
			return modeltest.Turn{Error: &modeltest.Error{Status: 400, Message: `"llama3" does not support thinking`}}
		}
		return modeltest.Turn{Text: "Hello."}
	})
	req := task()
	req.Effort = "high"
	reply, err := client.Complete(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, "Hello.", reply.Message.Text)
}

func TestChatPointsToResponsesWhereToolsNeedIt(t *testing.T) {
	t.Parallel()
	client, _ := start(t, model.Chat, modeltest.Sequence(modeltest.Turn{}))
	req := task()
	req.Model = "gpt-6-sol"
	_, err := client.Complete(t.Context(), req)
	assert.ErrorContains(t, err, "--api responses")
}
