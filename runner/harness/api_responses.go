package harness

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/devboxes/devboxes/internal/model"
)

// responsesAPI is OpenAI Responses, less all that the provider would run, fetch, keep or charge more for.
var responsesAPI = &api{
	path: "/v1/responses", request: responsesRequest(), required: []string{"model", "stream", "store"},
	header: func(from http.Header) http.Header {
		// The last one says that tools are declared among the input's items.
		return pick(from, "User-Agent", "Originator", "Session-Id", "X-Openai-Internal-Codex-Responses-Lite")
	},
	limit: responsesLimit, results: responsesResults,
}

func responsesRequest() shape {
	function := object(fields{
		"type": anything, "name": anything, "description": anything, "parameters": anything, "output_schema": anything,
		"format": anything, "strict": anything, "defer_loading": anything,
	})
	tools := list(byType(map[string]shape{
		"function": function, "custom": function,
		"namespace": object(fields{
			"type": anything, "name": anything, "description": anything,
			"tools": list(byType(map[string]shape{"function": function, "custom": function})),
		}),
		"tool_search": byProgram(object(fields{"type": anything, "execution": anything, "description": anything, "parameters": anything})),
	}))
	text := echoed(fields{})
	content := textOr(list(byType(map[string]shape{
		"input_text": object(fields{"type": anything, "text": anything}), "output_text": text, "refusal": text,
		"input_image": object(fields{"type": anything, "detail": anything, "image_url": dataURL}),
	})))
	message, call := echoed(fields{"content": content}), echoed(fields{})
	result := echoed(fields{"output": content})
	item := byType(map[string]shape{
		// An item with no type and only an id would be a reference to a stored one.
		"message":       message,
		"reasoning":     echoed(fields{"encrypted_content": sealed}),
		"function_call": call, "function_call_output": result,
		"custom_tool_call": call, "custom_tool_call_output": result,
		"tool_search_call": call, "tool_search_output": echoed(fields{"tools": tools}),
		"additional_tools": object(fields{"type": anything, "id": anything, "role": anything, "tools": tools}),
	})

	return object(fields{
		"model": stepModel, "stream": only("true"), "store": only("false"), "max_output_tokens": count,
		"input": textOr(list(item)), "tools": tools,
		"tool_choice":  only(`"auto"`, `"none"`, `"required"`),
		"include":      list(only(`"reasoning.encrypted_content"`)),
		"reasoning":    object(fields{"effort": anything, "summary": anything, "context": anything}),
		"service_tier": only(`"auto"`, `"default"`),
		"instructions": anything, "text": anything, "parallel_tool_calls": anything, "stream_options": anything,
		"prompt_cache_key": anything, "client_metadata": anything,
	})
}

// byProgram allows a tool that the provider would run unless it is told otherwise.
func byProgram(tool shape) shape {
	return func(c *copier, value gjson.Result) error {
		if value.Get("execution").Str != "client" {
			return under("execution", errors.New(`must be "client"`))
		}
		return tool(c, value)
	}
}

func dataURL(c *copier, value gjson.Result) error {
	switch {
	case strings.HasPrefix(value.Raw, `"data:image/`):
		return picture(c, value)
	case strings.HasPrefix(value.Raw, `"data:`):
		return document(c, value)
	}
	return errors.New("must be a data URL")
}

func responsesLimit(body []byte, tokens int64) []byte {
	if asked := gjson.GetBytes(body, "max_output_tokens"); !asked.Exists() || asked.Int() > tokens {
		body, _ = sjson.SetBytes(body, "max_output_tokens", tokens) // It fails only on a bad path.
	}
	return body
}

// codexFailure finds how Codex words a failure, near the start of a result. The API has no field for one.
var codexFailure = regexp.MustCompile(`^Script failed|^(?s:.{0,200})(exited with code |Exit code: |"exit_code":)-?[1-9]`)

func responsesResults(body gjson.Result, yield func(model.Result)) {
	for _, item := range body.Get("input").ForEach {
		if output := item.Get("output"); output.Exists() {
			text := textOf(output)
			yield(model.Result{CallID: item.Get("call_id").Str, Text: text, Failed: codexFailure.MatchString(text)})
		}
	}
}
