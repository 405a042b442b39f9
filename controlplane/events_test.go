package controlplane_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// priced is the usage of some identical calls.
func priced(turns int32) *v1.Usage {
	n := int64(turns)
	return &v1.Usage{Turns: turns, InputTokens: 1000 * n, OutputTokens: 100 * n, CacheReadTokens: 10 * n, CacheWriteTokens: n, CostMicros: new(7 * n)}
}

func assertGapless(t *testing.T, events []*v1.Event) {
	t.Helper()
	for i, event := range events {
		require.EqualValues(t, i+1, event.GetSequence())
	}
}

func TestRepeatedAndOverlappingEventsAreStoredOnce(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	spend := turn("build", "acme/large", priced(1))

	run.append(0, output("a", "b")...)
	run.append(0, output("a", "b")...)
	run.append(1, append(output("b", "c"), spend)...)
	run.append(0, output("a")...)
	run.append(3, spend)
	refused(t, connect.CodeInvalidArgument, "offset is 4, not 5", run.by.AppendEvents, &runnerv1.AppendEventsRequest{Lease: run.GetLease(), Offset: 5, Events: output("e")})
	run.append(4, output("d")...)

	assert.Equal(t, []string{"a", "b", "c", "d"}, printed(p.log(key)))
	assertProto(t, priced(1), p.session(key).GetUsage())
}

func TestADelayedCheckpointChangesNothing(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	assert.Empty(t, call(t, p.GetDiff, &v1.GetDiffRequest{Key: key}).GetDiffs())
	older, newer := saving(run.GetLease(), 1, "older"), saving(run.GetLease(), 2, "newer")
	older.Events, newer.Events, newer.Offset = output("one"), output("two"), 1
	for _, req := range []*runnerv1.SaveCheckpointRequest{older, newer, older, newer} {
		call(t, run.by.SaveCheckpoint, req)
	}

	spoiled := saving(run.GetLease(), 3, "spoiled")
	spoiled.Offset, spoiled.Events = 2, append(output("three"), &v1.Event{})
	refused(t, connect.CodeInvalidArgument, "kind of event", run.by.SaveCheckpoint, spoiled)

	assert.Equal(t, "newer", run.bundle())
	assert.Equal(t, "newer", string(call(t, p.GetDiff, &v1.GetDiffRequest{Key: key}).GetDiffs()[0].GetPatch()))
	assert.Equal(t, []string{"one", "two"}, printed(p.log(key)))
}

func TestARunnerCannotForgeEvents(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()

	var accepted []protoreflect.Name
	kinds := (&v1.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range kinds.Len() {
		event := &v1.Event{Sequence: 1, Run: 9}
		event.ProtoReflect().Mutable(kinds.Get(i))
		event.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "a kind to come"))
		_, err := run.by.AppendEvents(t.Context(), &runnerv1.AppendEventsRequest{Lease: run.GetLease(), Offset: int64(len(accepted)), Events: []*v1.Event{event}})
		if err == nil {
			accepted = append(accepted, kinds.Get(i).Name())
		} else {
			assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
		}
	}
	assert.Equal(t, []protoreflect.Name{
		"step_started", "step_finished", "output", "agent_turn", "tool_called", "tool_returned", "notice", "pushed", "host_visited",
		"recorded", "found", "answered",
	}, accepted)

	events := p.log(key)
	assertGapless(t, events)
	for _, event := range events {
		assert.EqualValues(t, 1, event.GetRun())
		assert.NotNil(t, event.GetTime())
		assert.Empty(t, event.ProtoReflect().GetUnknown())
	}
	for _, usage := range []*v1.Usage{{Turns: -1}, {InputTokens: -1}, {CostMicros: new(int64(-1))}, {Turns: 1 << 30}, {OutputTokens: 1 << 62}} {
		refused(t, connect.CodeInvalidArgument, "usage", run.by.AppendEvents,
			&runnerv1.AppendEventsRequest{Lease: run.GetLease(), Offset: int64(len(accepted)), Events: []*v1.Event{turn("build", "acme/large", usage)}})
	}
}

func TestFollowersSeeEachEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	far := signIn(t, r.addReplica(), p.token)
	key := p.create("Work")
	run := p.runner("one").claim()

	var steady, resuming []*v1.Event
	var following, sending sync.WaitGroup
	following.Go(func() {
		var err error
		steady, err = far.read(&v1.StreamEventsRequest{Key: key, Follow: true}, nil)
		assert.NoError(t, err)
	})
	following.Go(func() { // it hangs up after every message
		for {
			more, err := p.read(&v1.StreamEventsRequest{Key: key, Follow: true, After: int64(len(resuming))}, func(*v1.Event) bool { return true })
			if resuming = append(resuming, more...); !assert.NoError(t, err) || len(more) == 0 {
				return
			}
		}
	})
	sending.Go(func() {
		for range 20 {
			_, err := far.SendMessage(t.Context(), &v1.SendMessageRequest{Key: key, Text: "More"})
			assert.NoError(t, err)
		}
	})
	var lines []string
	for i := range 1200 {
		lines = append(lines, fmt.Sprint(i))
	}
	for offset := 0; offset < len(lines); offset += 40 {
		run.append(int64(offset), output(lines[offset:offset+40]...)...)
	}
	sending.Wait()
	run.finish(succeeded)
	run.by.claim().finish(failed)
	following.Wait()

	for _, events := range [][]*v1.Event{steady, resuming, p.log(key)} {
		assertGapless(t, events)
		assert.Equal(t, lines, printed(events))
		assert.Equal(t, failed, events[len(events)-1].GetRunChanged().GetState(), "following ends with the last Run")
	}
}

func TestALargeLogComesInBoundedMessages(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	p.runner("one").claim().append(0, output(slices.Repeat([]string{strings.Repeat("x", 600_000)}, 6)...)...)

	stream := call(t, p.StreamEvents, &v1.StreamEventsRequest{Key: key})
	defer stream.Close()
	var pages []int
	for stream.Receive() {
		pages = append(pages, len(printed(stream.Msg().GetEvents())))
	}
	require.NoError(t, stream.Err())
	assert.Equal(t, []int{2, 2, 2}, pages)
}

func TestUsageIsCountedByStepAndModel(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	run := n.claim()
	run.append(0, turn("plan", "acme/small", priced(1)), turn("build", "acme/large", priced(1)), turn("build", "acme/large", priced(2)),
		&v1.Event{Step: "test", Kind: &v1.Event_StepStarted{StepStarted: &v1.StepStarted{}}})
	run.finish(succeeded)

	first := p.run(key, 1)
	assert.Equal(t, "test", first.GetStep())
	assertProto(t, &v1.Run{StepUsage: []*v1.StepUsage{
		{Step: "plan", Model: "acme/small", Usage: priced(1)}, {Step: "build", Model: "acme/large", Usage: priced(3)},
	}}, &v1.Run{StepUsage: first.GetStepUsage()})
	assertProto(t, priced(4), p.awaitChange(key, 3).GetUsage())

	p.send(key, "More")
	run = n.claim()
	assertProto(t, &v1.Usage{}, run.GetSpent())
	run.append(0, turn("build", "acme/large", priced(1)), turn("build", "acme/large", &v1.Usage{Turns: 1}))
	assertProto(t, priced(4), p.run(key, 1).GetUsage())
	total := call(t, p.ListSessions, &v1.ListSessionsRequest{}).GetSessions()[0].GetUsage()
	assert.EqualValues(t, 6, total.GetTurns())
	assert.Nil(t, total.CostMicros, "one unpriced call leaves the sum without a cost")
}
