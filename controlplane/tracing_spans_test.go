package controlplane_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/internal/testenv/otlptest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// lane writes the events of a step or one of its items. All their content starts with hidden.
type lane struct{ step, item string }

func (l lane) of(event *v1.Event) *v1.Event {
	event.Step, event.Item = l.step, l.item
	return event
}

func (l lane) starts(kind string) *v1.Event {
	return l.of(&v1.Event{Kind: &v1.Event_StepStarted{StepStarted: &v1.StepStarted{Kind: kind, Visit: 1, Detail: hidden + "command"}}})
}

func (l lane) ends(outcome string) *v1.Event {
	return l.of(&v1.Event{Kind: &v1.Event_StepFinished{StepFinished: &v1.StepFinished{Outcome: outcome, Summary: hidden + "summary"}}})
}

func (l lane) asks(model string, usage *v1.Usage) *v1.Event {
	return l.of(&v1.Event{Kind: &v1.Event_AgentTurn{AgentTurn: &v1.AgentTurn{Model: model, Usage: usage, Text: hidden + "reply", Reasoning: hidden + "thought"}}})
}

func (l lane) calls(tool string) *v1.Event {
	return l.of(&v1.Event{Kind: &v1.Event_ToolCalled{ToolCalled: &v1.ToolCalled{Id: "1", Tool: tool, Detail: hidden + "path"}}})
}

func (l lane) hears(failed bool) *v1.Event {
	return l.of(&v1.Event{Kind: &v1.Event_ToolReturned{ToolReturned: &v1.ToolReturned{Id: "1", Failed: failed, Output: hidden + "code"}}})
}

// minuteApart stamps events with a clock that is not the control plane's.
func minuteApart(events ...*v1.Event) []*v1.Event {
	first := time.Now().Add(time.Hour)
	for i, event := range events {
		event.Time = timestamppb.New(first.Add(time.Duration(i) * time.Minute))
	}
	return events
}

// outline draws the spans under a parent, siblings in the order in which they ended.
func outline(trace []otlptest.Span, parent []byte, indent string) string {
	var text strings.Builder
	for _, s := range trace {
		if !bytes.Equal(s.GetParentSpanId(), parent) {
			continue
		}
		line := fmt.Sprintln(s.GetName(), s.Values["devboxes.step.item"], s.Values["devboxes.attempt"], s.Values["devboxes.outcome"], s.Values["devboxes.pause.kind"])
		if s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			line += "ERROR"
		}
		text.WriteString("\n" + indent + strings.Join(strings.Fields(line), " ") + outline(trace, s.GetSpanId(), indent+"  "))
	}
	return text.String()
}

func spanNamed(t *testing.T, trace []otlptest.Span, name string) otlptest.Span {
	t.Helper()
	i := slices.IndexFunc(trace, func(s otlptest.Span) bool { return s.GetName() == name })
	require.NotEqual(t, -1, i, name)
	return trace[i]
}

// eventful does a Run that loses its Runner, pauses and fails, while a follow-up waits behind it.
func (o traced) eventful() (key string) {
	o.commit("name: wide\nsteps:\n  check:\n    command: {run: make, for_each: [security]}\n")
	key = call(o.t, o.CreateSession, &v1.CreateSessionRequest{Blueprint: "wide", Task: hidden + "task"}).GetSession().GetKey()
	plan, api, security, written := lane{step: "plan"}, lane{"plan", "api"}, lane{"plan", "security"}, lane{"plan", hidden + "item"}
	run := o.machine.claim()
	run.append(0, minuteApart(
		plan.starts("agent"), api.starts("agent"), security.starts("agent"), written.starts("agent"),
		api.asks("a/large", priced(1)), security.asks("b/org/unpriced", &v1.Usage{Turns: 1, OutputTokens: 5}),
		api.calls("read"), security.calls("bash"), api.hears(true), api.asks("a/small", priced(1)), api.ends("done"), written.ends("changes"),
	)...)
	o.send(key, hidden+"follow-up")
	run.finish(queued)

	run = o.machine.claim()
	run.append(0, plan.starts("agent"), security.starts("agent"), security.hears(false), security.ends("done"), plan.ends("done"), lane{step: "ask"}.starts("approval"))
	call(o.t, o.machine.Finish, &runnerv1.FinishRequest{
		Lease: run.GetLease(), State: v1.RunState_RUN_STATE_PAUSED, Pause: &v1.Pause{Id: "ask", Kind: v1.PauseKind_PAUSE_KIND_APPROVAL, Text: hidden + "question"},
	})
	call(o.t, o.ApproveSession, &v1.ApproveSessionRequest{Key: key})

	run, test := o.machine.claim(), lane{step: "test"}
	run.append(0, test.starts("command"), test.of(output(strings.Repeat("noise", 20_000))[0]), test.of(output(hidden + "output")[0]), test.ends("failed"), plan.ends("exhausted"))
	call(o.t, o.machine.Finish, &runnerv1.FinishRequest{Lease: run.GetLease(), State: failed, Reason: hidden + "reason"})
	return key
}

func TestATraceHasARunsStepsItemsAndCalls(t *testing.T) {
	t.Parallel()
	o := startTraced(t)
	key := o.eventful()
	trace := o.receiver.Trace()
	assert.Equal(t, `
run wide failed ERROR
  queued
  step plan 1 interrupted
    item plan api 1 done
      chat large
      execute_tool read ERROR
      chat small
    item plan 1 changes
    item plan security 1 interrupted
      chat org/unpriced
      execute_tool bash interrupted
  queued
  step plan 2 done
    item plan security 2 done
  step ask 2 paused
  paused approval
  queued
  step test 3 failed ERROR
  step plan 3 exhausted ERROR`, outline(trace, nil, ""))

	for _, s := range trace {
		assert.Equal(t, key, s.Values["session.id"])
		assert.NotContains(t, prototext.Format(s.Span), hidden)
	}
	assert.Subset(t, spanNamed(t, trace, "chat large").Values, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "a", "gen_ai.request.model": "large", "gen_ai.usage.cost": "0.000007",
		"gen_ai.usage.input_tokens": "1011", "gen_ai.usage.output_tokens": "100",
		"gen_ai.usage.cache_read.input_tokens": "10", "gen_ai.usage.cache_creation.input_tokens": "1",
		"langfuse.observation.usage_details": `{"input":1000,"output":100,"input_cached_tokens":10,"input_cache_creation":1}`,
	})
	assert.NotContains(t, spanNamed(t, trace, "chat org/unpriced").Values, "gen_ai.usage.cost")
	root := spanNamed(t, trace, "run wide")
	assert.Subset(t, root.Values, map[string]string{"devboxes.project": "api", "devboxes.run.attempts": "3", "devboxes.usage.turns": "3"})
	assert.NotContains(t, root.Values, "devboxes.usage.cost")
	for name, want := range map[string]time.Duration{"chat large": 3 * time.Minute, "execute_tool read": 2 * time.Minute, "chat small": time.Minute} {
		s := spanNamed(t, trace, name)
		assert.Equal(t, want, time.Duration(s.GetEndTimeUnixNano()-s.GetStartTimeUnixNano()), name)
	}

	o.cancel(key)
	next := o.receiver.Trace()
	assert.Equal(t, "\nrun wide cancelled\n  queued", outline(next, nil, ""))
	assert.NotEqual(t, root.GetTraceId(), next[0].GetTraceId())
	assert.Equal(t, []bool{false, true}, column[bool](o.rig, "SELECT after_event > 0 FROM runs ORDER BY number"), "a later Run's log is not read from the start")
}

func TestATraceHasContentWhenAskedFor(t *testing.T) {
	t.Parallel()
	o := startTraced(t)
	o.sendTo(o.receiver, traceKey, true)
	o.eventful()
	trace := o.receiver.Trace()
	for name, want := range map[string][2]string{
		"run wide": {"task", "reason"}, "execute_tool read": {"path", "code"}, "item plan": {"command", "summary"},
	} {
		assert.Subset(t, spanNamed(t, trace, name).Values, map[string]string{"input.value": hidden + want[0], "output.value": hidden + want[1]}, name)
	}
	assert.Subset(t, spanNamed(t, trace, "chat large").Values, map[string]string{"output.value": hidden + "reply", "devboxes.reasoning": hidden + "thought"})
	assert.Equal(t, hidden+"question", spanNamed(t, trace, "paused").Values["input.value"])
	assert.Contains(t, outline(trace, nil, ""), hidden+"item")
	printed := spanNamed(t, trace, "step test").Values["output.value"]
	assert.Len(t, printed, 16<<10)
	assert.True(t, strings.HasSuffix(printed, "noise"+hidden+"output\n"+hidden+"summary"), "the end of the output is kept")
}

func TestATraceKeepsEverySpanOfARunnerThatEndsNone(t *testing.T) {
	t.Parallel()
	o := startTraced(t)
	var events []*v1.Event
	for i := range 700 {
		events = append(events, lane{"work", fmt.Sprint(i % 600)}.starts("agent"))
	}
	o.work(events...)
	assert.Len(t, o.receiver.Trace(), 700+2)
}
