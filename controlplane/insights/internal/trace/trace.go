// Package trace turns a Run's log into OpenTelemetry spans. The same log always gives the same
// spans in the same order, and only those that are still open are kept in memory.
package trace

import (
	"strings"
	"time"

	"github.com/google/uuid"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Run is what a trace says that the log does not.
type Run struct {
	// ID becomes the trace's.
	ID               uuid.UUID
	Number           int32
	Created          time.Time
	Session          string
	Project          string
	Blueprint        string
	BlueprintVersion int32
	// ItemNames are the items that are not content, since no model wrote them.
	ItemNames []string
	// Content lets in what people, models and commands wrote.
	Content bool
}

// Builder makes one Run's trace.
type Builder struct {
	run     Run
	attempt int64
	// root is nil once the Run has ended, and wait while a Runner holds it.
	root, wait *span
	// open is the steps, items and tool calls under way, each after its parent.
	open  []*span
	ended []*tracepb.Span
}

// New starts a trace.
func New(run Run) *Builder {
	b := &Builder{run: run}
	b.root = b.start(nil, 0, run.Created, "run "+run.Blueprint)
	b.root.set(otlp.Int("devboxes.run.number", run.Number), otlp.Int("devboxes.blueprint.version", run.BlueprintVersion))
	return b
}

// Ended reports whether the last span, which is the Run's own, has been returned.
func (b *Builder) Ended() bool { return b.root == nil }

// Add takes the next event of the Session's log, and returns the spans that it ends.
func (b *Builder) Add(event *v1.Event) []*tracepb.Span {
	if b.Ended() || event.GetRun() != b.run.Number {
		return nil
	}
	b.ended = nil
	switch kind := event.GetKind().(type) {
	case *v1.Event_MessageSent:
		b.root.input = clip(strings.TrimSpace(b.root.input+"\n\n"+kind.MessageSent.GetText()), maxTextBytes)
	case *v1.Event_RunChanged:
		b.change(event, kind.RunChanged)
	case *v1.Event_Decided:
		if b.wait != nil {
			b.wait.print(kind.Decided.GetText())
		}
	case *v1.Event_StepStarted:
		b.startStep(event, kind.StepStarted)
	case *v1.Event_Output:
		if step := b.find(placeOf(event)); step != nil {
			step.print(kind.Output.GetText())
			step.idle = timeOf(event)
		}
	case *v1.Event_StepFinished:
		b.finishStep(event, kind.StepFinished)
	case *v1.Event_AgentTurn:
		b.callModel(event, kind.AgentTurn)
	case *v1.Event_ToolCalled:
		b.callTool(event, kind.ToolCalled)
	case *v1.Event_ToolReturned:
		b.finishTool(event, kind.ToolReturned)
	}
	return b.ended
}

func (b *Builder) change(event *v1.Event, change *v1.RunChanged) {
	at, state := timeOf(event), word(change.GetState().String(), "RUN_STATE_")
	if b.wait != nil {
		b.end(b.wait, at)
		b.wait = nil
	}
	// What is left open is resumed, if at all, under a span of the next attempt.
	outcome := interrupted
	if change.GetState() == v1.RunState_RUN_STATE_PAUSED {
		outcome = state
	}
	b.abandon(at, outcome, func(*span) bool { return true })

	switch change.GetState() {
	case v1.RunState_RUN_STATE_RUNNING:
		b.attempt++
	case v1.RunState_RUN_STATE_QUEUED:
		b.wait = b.start(b.root, event.GetSequence(), at, state)
		b.wait.input = change.GetReason()
	case v1.RunState_RUN_STATE_PAUSED:
		b.wait = b.start(b.root, event.GetSequence(), at, state)
		b.wait.input = change.GetPause().GetText()
		b.wait.setName("devboxes.pause.kind", word(change.GetPause().GetKind().String(), "PAUSE_KIND_"))
	default:
		b.root.set(otlp.String("devboxes.outcome", state), otlp.Int("devboxes.run.attempts", b.attempt))
		b.root.setTotal(change.GetUsage())
		b.root.print(change.GetReason())
		if change.GetState() == v1.RunState_RUN_STATE_FAILED {
			b.root.fail(state)
		}
		b.end(b.root, at)
		b.root = nil
	}
}

func word(value, prefix string) string { return strings.ToLower(strings.TrimPrefix(value, prefix)) }

func timeOf(event *v1.Event) time.Time { return event.GetTime().AsTime() }
