package model

import (
	"fmt"

	"github.com/devboxes/devboxes/internal/usage"
)

const (
	// maxReportedTokens is ten times the largest context windows, and keeps costs from overflowing.
	maxReportedTokens = 20_000_000

	bytesPerToken  = 4
	tokensPerImage = 1600
)

// checkedTokens guards budgets from a provider's counts: absurd ones are refused, and missing
// ones are estimated, as a turn that counted for nothing could repeat for ever.
func checkedTokens(req Request, reply Reply) (usage.Tokens, error) {
	t := reply.Tokens
	if err := checkPossible(t); err != nil {
		return usage.Tokens{}, err
	}
	if t.Total() > 0 {
		return t, nil
	}

	input := len(req.System)
	for _, tool := range req.Tools {
		input += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range req.Messages {
		input += m.size()
	}
	output := reply.Message.size() + len(reply.Reasoning)
	return usage.Tokens{Input: int64(input/bytesPerToken + 1), Output: int64(output/bytesPerToken + 1)}, nil
}

func checkPossible(t usage.Tokens) error {
	if min(t.Input, t.Output, t.CacheRead, t.CacheWrite) < 0 || max(t.Input, t.Output, t.CacheRead, t.CacheWrite) > maxReportedTokens {
		return &failure{kind: malformed, detail: fmt.Sprintf("it reported impossible token counts, %+v", t)}
	}
	return nil
}

// size is about how many bytes of text a Message is worth.
func (m Message) size() int {
	n := len(m.Text)
	for _, call := range m.Calls {
		n += len(call.Name) + len(call.Input)
	}
	for _, result := range m.Results {
		n += len(result.Text)
		if result.Image != nil {
			n += tokensPerImage * bytesPerToken
		}
	}
	return n
}

// openAITokens splits OpenAI's input count, which includes what was read from or written to the cache.
func openAITokens(input, cacheRead, cacheWrite, output int64) usage.Tokens {
	return usage.Tokens{Input: max(input-cacheRead-cacheWrite, 0), CacheRead: cacheRead, CacheWrite: cacheWrite, Output: output}
}
