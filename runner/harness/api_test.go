package harness_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/harness"
)

const secret = "correct-horse-battery-staple"

// A request is its start, and then the fields of a case.
var starts = map[string]string{
	blueprint.ClaudeCode: `{"model":"m","stream":true,"max_tokens":4000,`,
	blueprint.Codex:      `{"model":"m","stream":true,"store":false,`,
}

func blocks(list string) string { return `"messages":[{"role":"user","content":[` + list + `]}]` }
func items(list string) string  { return `"input":[` + list + `]` }

// refusals gives the message for each request's fields.
var refusals = map[string]map[string]string{
	blueprint.ClaudeCode: {
		`"tools":[{"name":"a"},{"type":"web_search_20250305"}]`:       `tools.1 of type "web_search_20250305" is not allowed`,
		`"tools":[{"type":"web_fetch_20250910"}]`:                     `tools.0 of type "web_fetch_20250910"`,
		`"tools":[{"type":"code_execution_20250825"}]`:                `tools.0 of type "code_execution_20250825"`,
		`"tools":[{"type":"mcp_toolset"}]`:                            `tools.0 of type "mcp_toolset"`,
		`"tools":[{"name":"a","allowed_callers":["code_execution"]}]`: `tools.0."allowed_callers" is not allowed`,
		`"tools":[{"type":"custom","type":"web_search_20250305"}]`:    `tools.0.type is there twice`,
		`"tools":[{"Type":"web_search_20250305"}]`:                    `tools.0."Type" is not allowed`,
		`"tools":[{"typ\u0065":"web_search_20250305"}]`:               `tools.0 of type "web_search_20250305"`,
		`"tools":[{"type":["web_search_20250305"]}]`:                  `tools.0 of type`,
		`"tools":{"0":{"type":"web_search_20250305"}}`:                `tools must be an array`,
		`"tools":[],"tools":[{"type":"web_search_20250305"}]`:         `tools is there twice`,
		`"toolſ":[]`:                                          `"toolſ" is not allowed`,
		`"mod\u0065l":"other"`:                                `model is there twice`,
		`"MODEL":"other"`:                                     `"MODEL" is not allowed`,
		`"mcp_servers":[]`:                                    `"mcp_servers" is not allowed`,
		`"container":"container_1"`:                           `"container" is not allowed`,
		`"plugins":[{"id":"web"}]`:                            `"plugins" is not allowed`,
		`"fallbacks":[{"model":"other"}]`:                     `"fallbacks" is not allowed`,
		`"speed":"fast"`:                                      `"speed" is not allowed`,
		`"inference_geo":"us"`:                                `"inference_geo" is not allowed`,
		`"service_tier":"priority"`:                           `service_tier must be "auto" or "standard_only"`,
		`"cache_control":{"ttl":"1h"}`:                        `cache_control.ttl must be "5m"`,
		`"context_management":{"edits":[{"type":"compact"}]}`: `context_management.edits.0 of type "compact"`,
		`"` + secret + `":1`:                                  `"***" is not allowed`,

		blocks(`{"type":"text","text":"a","cache_control":{"ttl":"1h"}}`):                        `content.0.cache_control.ttl must be "5m"`,
		blocks(`{"type":"text","text":"a","Type":"image"}`):                                      `content.0."Type" is not allowed`,
		blocks(`{"type":"image","source":{"type":"url","url":"https://a.test"}}`):                `messages.0.content.0.source of type "url"`,
		blocks(`{"type":"image","source":{"type":"base64","url":"https://a.test"}}`):             `source."url" is not allowed`,
		blocks(`{"type":"document","source":{"type":"file","file_id":"file_1"}}`):                `source of type "file"`,
		blocks(`{"type":"document","source":{"type":"content","content":[]}}`):                   `source of type "content"`,
		blocks(`{"type":"tool_result","content":[{"type":"image","source":{"type":"url"}}]}`):    `content.0.content.0.source of type "url"`,
		blocks(`{"type":"container_upload","file_id":"file_1"}`):                                 `of type "container_upload"`,
		blocks(`{"type":"server_tool_use","name":"web_fetch","input":{"url":"https://a.test"}}`): `of type "server_tool_use"`,
	},
	blueprint.Codex: {
		`"tools":[{"type":"web_search"}]`:                         `tools.0 of type "web_search" is not allowed`,
		`"tools":[{"type":"mcp","server_url":"https://a.test"}]`:  `of type "mcp"`,
		`"tools":[{"type":"code_interpreter"}]`:                   `of type "code_interpreter"`,
		`"tools":[{"type":"shell"}]`:                              `of type "shell"`,
		`"tools":[{"type":"file_search"}]`:                        `of type "file_search"`,
		`"tools":[{"type":"image_generation"}]`:                   `of type "image_generation"`,
		`"tools":[{"type":"tool_search"}]`:                        `tools.0.execution must be "client"`,
		`"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`: `tools.0.tools.0 of type "mcp"`,
		`"tool_choice":{"type":"web_search"}`:                     `tool_choice must be`,
		`"previous_response_id":"resp_1"`:                         `"previous_response_id" is not allowed`,
		`"conversation":"conv_1"`:                                 `"conversation" is not allowed`,
		`"prompt":{"id":"pmpt_1"}`:                                `"prompt" is not allowed`,
		`"background":true`:                                       `"background" is not allowed`,
		`"store":true`:                                            `store is there twice`,
		`"plugins":[{"id":"web"}]`:                                `"plugins" is not allowed`,
		`"service_tier":"priority"`:                               `service_tier must be "auto" or "default"`,
		`"reasoning":{"mode":"pro"}`:                              `reasoning."mode" is not allowed`,
		`"max_output_tokens":1e9`:                                 `max_output_tokens must be a whole number`,

		items(`{"type":"additional_tools","tools":[{"type":"web_search"}]}`):   `input.0.tools.0 of type "web_search"`,
		items(`{"type":"tool_search_output","tools":[{"type":"web_search"}]}`): `input.0.tools.0 of type "web_search"`,
		items(`{"type":"item_reference","id":"msg_1"}`):                        `of type "item_reference"`,
		items(`{"id":"msg_1"}`): `of type ""`,
		items(`{"type":"message","content":[{"type":"input_image","image_url":"https://a.test"}]}`): `image_url must be a data URL`,
		items(`{"type":"message","content":[{"type":"input_image","file_id":"file_1"}]}`):           `"file_id" is not allowed`,
		items(`{"type":"function_call_output","output":[{"type":"input_file","file_url":"a"}]}`):    `output.0 of type "input_file"`,
	},
}

func TestTheDoorRefusesWhatAProviderWouldRunFetchKeepOrChargeMoreFor(t *testing.T) {
	t.Parallel()
	for name, cases := range refusals {
		for fields, message := range cases {
			_, err := harness.Check(name, starts[name]+fields+"}", "m", secret)
			assert.ErrorContains(t, err, message, fields)
		}
	}
	for body, message := range map[string]string{
		`{"model":"other","stream":true,"store":false}`:    "model must be the step's, m",
		`{"model":"m:online","stream":true,"store":false}`: "model must be the step's, m",
		`{"stream":true,"store":false}`:                    "model is missing",
		`{"model":"m","stream":true}`:                      "store is missing",
		`{"model":"m","stream":true,"store":true}`:         "store must be false",
		`{"model":"m","stream":false,"store":false}`:       "stream must be true",
		`{"model":"m","stream":true,"store":false} {}`:     "not JSON",
		"{\"instructions\":\"\xff\"}":                      "not JSON",
		`{"text":` + strings.Repeat("[", 1<<20):            "not JSON",
		`[]`:                                               "not a JSON object",
	} {
		_, err := harness.Check(blueprint.Codex, body, "m")
		assert.ErrorContains(t, err, message, "%.80s", body)
	}
	_, err := harness.Check(blueprint.Codex, `{"model":"m:online","stream":true,"store":false}`, "m:online")
	assert.ErrorContains(t, err, "searches the web")
}

// allowed are fields that pass. MASKED and KEPT mark where a secret is masked, and where it is signed.
var allowed = map[string]string{
	blueprint.ClaudeCode: `"system":"MASKED","tools":[{"name":"a","input_schema":{"z":1.50,"type":"object","a":{"type":"web_search","MASKED":"\u00e9\\"}}}],` +
		blocks(`{"type":"thinking","thinking":"KEPT","signature":"KEPT"},{"type":"tool_use","input":{"command":"echo MASKED"},"caller":{"type":"direct"}},`+
			`{"type":"tool_result","content":[{"type":"text","text":"a MASKED b"},{"type":"image","source":{"type":"base64","data":"KEPT"}}]}`),
	blueprint.Codex: items(`{"type":"reasoning","summary":[],"content":null,"encrypted_content":"KEPT"},{"type":"custom_tool_call","input":"MASKED"},` +
		`{"type":"custom_tool_call_output","output":[{"type":"input_text","text":"MASKED"},{"type":"input_image","image_url":"data:image/png;base64,KEPT"}]}`),
}

func TestARequestChangesOnlyWhereItHoldsASecret(t *testing.T) {
	t.Parallel()
	for name, fields := range allowed {
		body := strings.ReplaceAll(starts[name]+fields+"}", "KEPT", secret)
		sent, err := harness.Check(name, strings.ReplaceAll(body, "MASKED", `\u0063`+secret[1:]), "m", secret)
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(body, "MASKED", "***"), sent)
	}
}

func TestWhatAModelMayReadWeighsItsSize(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	for _, c := range []struct {
		harness, fields string
		heavy           bool
	}{
		{blueprint.ClaudeCode, blocks(`{"type":"thinking","thinking":"BULK"}`), true},
		{blueprint.ClaudeCode, blocks(`{"type":"thinking","signature":"BULK"}`), true},
		{blueprint.ClaudeCode, blocks(`{"type":"redacted_thinking","data":"BULK"}`), true},
		{blueprint.ClaudeCode, blocks(`{"type":"document","source":{"type":"base64","data":"BULK"}}`), true},
		{blueprint.ClaudeCode, blocks(`{"type":"tool_result","content":[{"type":"document","source":{"type":"base64","data":"BULK"}}]}`), true},
		{blueprint.ClaudeCode, blocks(`{"type":"image","source":{"type":"base64","data":"BULK"}}`), false},
		{blueprint.Codex, items(`{"type":"reasoning","encrypted_content":"BULK"}`), true},
		{blueprint.Codex, items(`{"type":"message","content":[{"type":"input_image","image_url":"data:application/pdf;base64,BULK"}]}`), true},
		{blueprint.Codex, items(`{"type":"message","content":[{"type":"input_image","image_url":"data:image/png;base64,BULK"}]}`), false},
	} {
		weight, err := harness.Weigh(c.harness, starts[c.harness]+strings.Replace(c.fields, "BULK", strings.Repeat("A", size), 1)+"}")
		require.NoError(t, err)
		assert.Equal(t, c.heavy, weight >= size, c.fields)
	}
}

// What is sent must mean, to a parser that folds case and takes the last of two keys, what was checked.
func FuzzCheck(f *testing.F) {
	for name, cases := range refusals {
		f.Add(name == blueprint.Codex, starts[name]+allowed[name]+"}")
		for fields := range cases {
			f.Add(name == blueprint.Codex, starts[name]+fields+"}")
		}
	}
	f.Fuzz(func(t *testing.T, codex bool, body string) {
		name := harnesses[codex]
		sent, err := harness.Check(name, body, "m")
		if err != nil {
			return
		}
		var read struct {
			Model         string
			Stream, Store bool
			Tools         []struct{ Type string }
		}
		require.NoError(t, json.Unmarshal([]byte(sent), &read))
		assert.True(t, read.Model == "m" && read.Stream && !read.Store, sent)
		for _, tool := range read.Tools {
			assert.Contains(t, []string{"", "custom", "function", "namespace", "tool_search"}, tool.Type)
		}
		again, err := harness.Check(name, sent, "m")
		require.NoError(t, err)
		assert.Equal(t, sent, again)
	})
}
