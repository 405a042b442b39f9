package harness

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/devboxes/devboxes/internal/model"
)

// messagesAPI is Anthropic Messages, less all that the provider would run, fetch, keep or charge more for.
var messagesAPI = &api{
	path: "/v1/messages", request: messagesRequest(), required: []string{"model", "stream", "max_tokens"},
	header: messagesHeader, limit: messagesLimit, results: messagesResults,
}

func messagesRequest() shape {
	// An hour's cache is written at a higher price than the budget knows.
	cache := textOr(object(fields{"type": anything, "ttl": only(`"5m"`)}))
	text := echoed(fields{"cache_control": cache})
	file := func(data shape) shape {
		return object(fields{
			"type": anything, "title": anything, "cache_control": cache,
			"source": byType(map[string]shape{
				"base64": object(fields{"type": anything, "media_type": anything, "data": data}),
				"text":   object(fields{"type": anything, "media_type": anything, "data": anything}),
			}),
		})
	}
	block := byType(map[string]shape{
		"text": text, "image": file(picture), "document": file(document),
		"thinking":          echoed(fields{"thinking": sealed, "signature": sealed}),
		"redacted_thinking": echoed(fields{"data": sealed}),
		"tool_use":          echoed(fields{"cache_control": cache}),
		"tool_result": object(fields{
			"type": anything, "tool_use_id": anything, "is_error": anything, "cache_control": cache,
			"content": textOr(list(byType(map[string]shape{"text": text, "image": file(picture), "document": file(document)}))),
		}),
	})
	tool := object(fields{
		"type": anything, "name": anything, "description": anything, "input_schema": anything,
		"strict": anything, "eager_input_streaming": anything, "cache_control": cache,
	})
	output := object(fields{"effort": anything, "format": anything})
	// Compaction by the provider is left out: it is billed apart from the usage that an answer reports.
	clearing := echoed(fields{})
	edit := byType(map[string]shape{"clear_thinking_20251015": clearing, "clear_tool_uses_20250919": clearing})

	return object(fields{
		"model": stepModel, "stream": only("true"), "max_tokens": count,
		"system":             textOr(list(byType(map[string]shape{"text": text}))),
		"messages":           list(object(fields{"role": anything, "content": textOr(list(block)), "output_config": output})),
		"tools":              list(byType(map[string]shape{"": tool, "custom": tool})),
		"thinking":           echoed(fields{"budget_tokens": count}),
		"context_management": object(fields{"edits": list(edit)}),
		"service_tier":       only(`"auto"`, `"standard_only"`),
		"output_config":      output, "cache_control": cache,
		"tool_choice": anything, "temperature": anything, "top_p": anything, "top_k": anything, "stop_sequences": anything, "metadata": anything,
	})
}

// messagesHeader passes betas on, as they only unlock fields, which are checked. The exception is
// the long window of older models, which has a price of its own.
func messagesHeader(from http.Header) http.Header {
	header := pick(from, "Anthropic-Version", "User-Agent", "X-App")
	betas := slices.DeleteFunc(strings.Split(from.Get("Anthropic-Beta"), ","), func(beta string) bool {
		return beta == "" || strings.Contains(strings.ToLower(beta), "context-1m")
	})
	if len(betas) > 0 {
		header.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
	return header
}

func messagesLimit(body []byte, tokens int64) []byte {
	if gjson.GetBytes(body, "max_tokens").Int() <= tokens {
		return body
	}
	// sjson fails only on a bad path.
	body, _ = sjson.SetBytes(body, "max_tokens", tokens)
	if gjson.GetBytes(body, "thinking.budget_tokens").Int() >= tokens {
		body, _ = sjson.SetBytes(body, "thinking.budget_tokens", tokens*3/4)
	}
	return body
}

func messagesResults(body gjson.Result, yield func(model.Result)) {
	for _, message := range body.Get("messages").ForEach {
		for _, block := range message.Get("content").ForEach {
			if id := block.Get("tool_use_id").Str; id != "" {
				yield(model.Result{CallID: id, Text: textOf(block.Get("content")), Failed: block.Get("is_error").Bool()})
			}
		}
	}
}
