package model

import (
	"net/http"
	"strings"
)

// concessions are the optional parameters that a model has turned down. Learning them from its
// answers, and not from a list of ids, keeps new and self-hosted models working.
// They only ever grow, so asking again ends.
type concessions struct {
	reasoning, summary bool
	xhigh, max         bool
	// maxTokens is the older name of Chat Completions' output limit, and the only one Ollama knows.
	maxTokens bool
	// limit is an output limit above the model's own, which then applies instead.
	limit bool
}

// effort is the nearest to the wanted effort that the model may accept.
func (c concessions) effort(wanted string) string {
	if wanted == "max" && c.max {
		wanted = "xhigh"
	}
	if wanted == "xhigh" && c.xhigh {
		wanted = "high"
	}
	if c.reasoning {
		return ""
	}
	return wanted
}

// after adds what a refusal objects to, if that is something a request can do without.
func (c concessions) after(f *failure, wantedEffort string) concessions {
	if f.status != http.StatusBadRequest || f.kind != rejected {
		return c
	}
	aboutEffort := f.param == "reasoning.effort" || f.param == "reasoning_effort"
	aboutValue := aboutEffort && f.code != "unsupported_parameter"
	switch effort := c.effort(wantedEffort); {
	case f.param == "max_tokens" && f.code == "unsupported_parameter":
		c.maxTokens = true
	case f.param == "max_tokens", f.param == "max_completion_tokens":
		c.limit = true
	case f.param == "reasoning.summary":
		c.summary = true
	case aboutValue && effort == "max":
		c.max = true
	case aboutValue && effort == "xhigh":
		c.xhigh = true
	case aboutEffort, f.param == "reasoning", f.param == "include",
		strings.Contains(f.detail, "does not support thinking"): // Ollama names no parameter.
		c.reasoning = true
	}
	return c
}
