package trace

import (
	"fmt"
	"strings"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
	"github.com/devboxes/devboxes/internal/usage"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// callModel follows OpenTelemetry's conventions for generative AI. The log has only a call's end,
// so it is taken to have begun when its agent last heard something.
func (b *Builder) callModel(event *v1.Event, turn *v1.AgentTurn) {
	provider, model, _ := strings.Cut(turn.GetModel(), "/")
	parent, u := b.parent(placeOf(event)), turn.GetUsage()
	s := b.start(parent, event.GetSequence(), parent.idle, "chat "+model)
	parent.idle = timeOf(event)
	s.Kind = tracepb.Span_SPAN_KIND_CLIENT
	s.setName("gen_ai.provider.name", provider)
	s.setName("gen_ai.request.model", model)
	s.set(
		otlp.String("gen_ai.operation.name", "chat"),
		otlp.String("gen_ai.conversation.id", b.run.Session),
		// The conventions count cached tokens among the input, and Langfuse wants kinds that do not overlap.
		otlp.Int("gen_ai.usage.input_tokens", u.GetInputTokens()+u.GetCacheReadTokens()+u.GetCacheWriteTokens()),
		otlp.Int("gen_ai.usage.output_tokens", u.GetOutputTokens()),
		otlp.Int("gen_ai.usage.cache_read.input_tokens", u.GetCacheReadTokens()),
		otlp.Int("gen_ai.usage.cache_creation.input_tokens", u.GetCacheWriteTokens()),
		otlp.String("langfuse.observation.usage_details", fmt.Sprintf(`{"input":%d,"output":%d,"input_cached_tokens":%d,"input_cache_creation":%d}`,
			u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens())),
	)
	s.setCost("gen_ai.usage.cost", u)
	s.reasoning = turn.GetReasoning()
	s.print(turn.GetText())
	b.end(s, timeOf(event))
}

func (b *Builder) callTool(event *v1.Event, call *v1.ToolCalled) {
	s := b.start(b.parent(placeOf(event)), event.GetSequence(), timeOf(event), "execute_tool "+call.GetTool())
	s.at, s.input = toolPlace(event, call.GetId()), clip(call.GetDetail(), maxTextBytes)
	s.setName("gen_ai.operation.name", "execute_tool")
	s.setName("gen_ai.tool.name", call.GetTool())
	s.setName("gen_ai.tool.call.id", call.GetId())
	b.keep(s, timeOf(event))
}

func (b *Builder) finishTool(event *v1.Event, result *v1.ToolReturned) {
	b.parent(placeOf(event)).idle = timeOf(event)
	s := b.take(toolPlace(event, result.GetId()))
	if s == nil {
		return // it was called in an earlier attempt
	}
	s.print(result.GetOutput())
	if result.GetFailed() {
		s.fail("failed")
	}
	b.end(s, timeOf(event))
}

func toolPlace(event *v1.Event, id string) place {
	return place{step: event.GetStep(), item: event.GetItem(), call: clip(id, maxNameBytes), isTool: true}
}

// setTotal keeps clear of gen_ai's names, under which a backend would add a sum to its own parts.
func (s *span) setTotal(u *v1.Usage) {
	if u.GetTurns() > 0 {
		s.set(otlp.Int("devboxes.usage.turns", u.GetTurns()), otlp.Int("devboxes.usage.tokens", u.Tokens()))
		s.setCost("devboxes.usage.cost", u)
	}
}

// setCost gives US dollars, or nothing where a call had no price.
func (s *span) setCost(key string, u *v1.Usage) {
	if u != nil && u.CostMicros != nil {
		s.set(otlp.Float(key, float64(u.GetCostMicros())/float64(usage.Dollar)))
	}
}
