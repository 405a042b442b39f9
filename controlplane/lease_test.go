package controlplane_test

import (
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestEveryCallUnderALeaseIsFenced(t *testing.T) {
	t.Parallel()
	r := start(t)
	ours := furnish(t, r, "acme")
	holder, neighbour := ours.run.by, ours.owner.runner("neighbour")
	fenced := func(why string, n *runner, lease *runnerv1.Lease) {
		t.Helper()
		before, tried := r.rowsOf("acme"), 0
		for _, c := range everyRPC() {
			if c.method.Input().Fields().ByName("lease") != nil {
				_, code := c.invoke(t, n, operationCases(lease)[c.GetName()].request)
				assert.Equal(t, connect.CodeAborted, code, "%s: %s", why, c.GetName())
				tried++
			}
		}
		require.NotZero(t, tried)
		assert.Equal(t, before, r.rowsOf("acme"), why)
	}
	first := ours.run.GetLease()
	fenced("another Runner", neighbour, first)
	fenced("an attempt to come", holder, &runnerv1.Lease{RunId: first.GetRunId(), Attempt: 2})
	fenced("no such Run", holder, &runnerv1.Lease{RunId: "00000000-0000-4000-8000-000000000000", Attempt: 1})
	refused(t, connect.CodeInvalidArgument, "run_id", holder.Renew, &runnerv1.RenewRequest{Lease: &runnerv1.Lease{RunId: "nonsense"}})

	ours.run.finish(queued)
	fenced("back in the queue", holder, first)
	second := holder.claim()
	require.Equal(t, first.GetRunId(), second.GetLease().GetRunId())
	fenced("the same Runner's earlier attempt", holder, first)
	second.finish(succeeded)
	fenced("finished", holder, second.GetLease())
}

func TestASilentRunnersRunGoesOnFromItsCheckpoint(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.addReaper()
	p := r.acme()
	key := p.create("Work")
	first := p.runner("one").claim()
	first.append(0, turn("build", "acme/large", priced(5)))
	first.save(3, "half done")
	r.exec("UPDATE runs SET claimed_at = now() - interval '1 hour'")
	r.expireLeases()

	change := p.awaitChange(key, 3)
	assert.Equal(t, queued, change.GetState())
	assert.Contains(t, change.GetReason(), `"one" went silent`)
	second := p.runner("two").claim()
	assert.EqualValues(t, 2, second.GetLease().GetAttempt())
	assert.True(t, second.GetHasCheckpoint())
	assert.Equal(t, "half done", second.bundle())
	assertProto(t, priced(5), second.GetSpent())
	assert.GreaterOrEqual(t, second.GetElapsed().AsDuration(), time.Hour)

	second.append(0, output("again")...)
	second.save(1, "done")
	assert.Equal(t, []string{"again"}, printed(p.log(key)), "a new attempt counts its events afresh")
	assert.Equal(t, "done", second.bundle(), "and its checkpoints")
}

func TestALeaseRunsOutByItself(t *testing.T) {
	t.Parallel()
	p := start(t, withLease(200*time.Millisecond)).acme()
	key := p.create("Work")
	p.runner("one").claim()
	assert.Equal(t, queued, p.awaitChange(key, 3).GetState())
}

func TestRenewingKeepsALease(t *testing.T) {
	t.Parallel()
	r := start(t, withLease(time.Hour)) // its own reaper does not come round
	p := r.acme()
	n := p.runner("one")
	kept, lost := p.create("Kept"), p.create("Lost")
	run := n.claim()
	n.claim()
	r.expireLeases()
	call(t, n.Renew, &runnerv1.RenewRequest{Lease: run.GetLease()})
	r.addReaper()
	assert.Equal(t, queued, p.awaitChange(lost, 3).GetState())
	assert.Equal(t, running, p.session(kept).GetState())
}

func TestARunThatKeepsLosingRunnersFails(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.addReaper()
	r.addReaper()
	p := r.acme()
	n := p.runner("one")
	key := p.create("Work")
	var states []v1.RunState
	for attempt := 1; attempt <= 5; attempt++ {
		n.claim()
		r.expireLeases()
		states = append(states, p.awaitChange(key, 1+2*attempt).GetState())
	}
	assert.Equal(t, []v1.RunState{queued, queued, queued, queued, failed}, states)
	assert.Contains(t, p.run(key, 1).GetReason(), "went silent 5 times")
	n.findsNothing()

	p.send(key, "Go on")
	assert.EqualValues(t, 2, n.claim().GetRun())
}

func TestARunThatIsOnlyEverHandedBackFails(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	for range 25 {
		n.claim().finish(queued)
	}
	n.findsNothing()
	assert.Equal(t, failed, p.session(key).GetState())
	assert.Contains(t, p.run(key, 1).GetReason(), "gave this Run up 25 times")
}

func TestACancelledRunIsNeverOffered(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.addReaper()
	p := r.acme()
	n := p.runner("one")

	key := p.create("Work")
	p.send(key, "More")
	assert.Equal(t, []v1.RunState{cancelled, cancelled}, each(p.cancel(key).GetRuns(), (*v1.Run).GetState))
	n.findsNothing()
	refused(t, connect.CodeFailedPrecondition, "no Run to cancel", p.CancelSession, &v1.CancelSessionRequest{Key: key})

	for how, end := range map[string]func(held){
		"stopped":     func(run held) { run.finish(cancelled) },
		"failed":      func(run held) { run.finish(failed) },
		"handed back": func(run held) { run.finish(queued) },
		"abandoned":   func(held) { r.expireLeases() },
	} {
		key := p.create("Work")
		run := n.claim()
		assert.Equal(t, running, p.cancel(key).GetState(), "its Runner saves the work first")
		assert.True(t, call(t, n.Renew, &runnerv1.RenewRequest{Lease: run.GetLease()}).GetCancelled())
		run.save(1, "kept")
		refused(t, connect.CodeFailedPrecondition, "cancelled", n.BeginPush, &runnerv1.BeginPushRequest{Lease: run.GetLease(), Repository: "api", Commit: someCommit})
		end(run)

		change := p.awaitChange(key, 3)
		assert.Equal(t, cancelled, change.GetState(), how)
		assert.Equal(t, "cancelled by owner", change.GetReason(), how)
		n.findsNothing()
		assert.Equal(t, "kept", string(call(t, p.GetDiff, &v1.GetDiffRequest{Key: key}).GetDiffs()[0].GetPatch()))
	}
}

func TestARunThatSucceedsBeforeHearingOfACancelKeepsItsResult(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	p.cancel(key)
	run.finish(succeeded)
	assert.Equal(t, succeeded, p.session(key).GetState())
}
