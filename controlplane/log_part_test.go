package controlplane_test

import (
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func buildStarted(visit int32) *v1.Event {
	return &v1.Event{Step: "build", Kind: &v1.Event_StepStarted{StepStarted: &v1.StepStarted{Kind: "command", Visit: visit}}}
}

func TestALogIsReadInPart(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	key := p.create("Work") // events 1 and 2
	run := p.runner("one").claim()
	run.append(0, append(append([]*v1.Event{buildStarted(1)}, output("a", "b", "c")...), buildStarted(2))...)
	run.append(5, output("d")...)
	read := func(req *v1.StreamEventsRequest) []int64 {
		req.Key = key
		events, err := p.read(req, func(*v1.Event) bool { return false })
		require.NoError(t, err)
		return each(events, (*v1.Event).GetSequence)
	}
	assert.EqualValues(t, 9, p.session(key).GetLastEvent())
	assert.Equal(t, []int64{8, 9}, read(&v1.StreamEventsRequest{Last: 2}))
	assert.Equal(t, []int64{5, 6}, read(&v1.StreamEventsRequest{After: 4, Through: 6, Last: 5, Follow: true}))
	assert.Equal(t, []int64{3, 4, 8}, read(&v1.StreamEventsRequest{Outline: true, Last: 3}))
	assert.Empty(t, read(&v1.StreamEventsRequest{After: 6, Through: 2}))
	r.exec("BEGIN; SET LOCAL session_replication_role = replica; UPDATE events SET detail = false; COMMIT")
	assert.Equal(t, []int64{1, 2, 3, 4, 8}, read(&v1.StreamEventsRequest{Outline: true}), "of a log from before details were marked")

	run.finish(succeeded)
	staying := call(t, p.StreamEvents, &v1.StreamEventsRequest{Key: key, After: 10, Follow: true, Stay: true})
	require.True(t, staying.Receive())
	p.send(key, "More")
	for len(staying.Msg().GetEvents()) == 0 {
		require.True(t, staying.Receive(), staying.Err())
	}
	assert.Equal(t, "More", staying.Msg().GetEvents()[0].GetMessageSent().GetText())
	p.cancel(key)
	call(t, p.EraseSession, &v1.EraseSessionRequest{Key: key})
	assert.Equal(t, connect.CodeNotFound, connect.CodeOf(endOf(staying)))
}

func TestADrainedRunnerKeepsItsRunAndTakesNoOther(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	n.listen(&runnerv1.ListenRequest{Slots: 2})
	p.create("First")
	run := n.claim()
	call(t, p.DrainRunner, &v1.DrainRunnerRequest{Name: "ONE"})
	key := p.create("Second")
	n.findsNothing()
	assert.Contains(t, p.run(key, 1).GetReason(), "devboxes runner resume one")
	run.finish(succeeded)
	n.findsNothing()
	call(t, p.DrainRunner, &v1.DrainRunnerRequest{Name: "one", Resume: true})
	n.claim()
}
