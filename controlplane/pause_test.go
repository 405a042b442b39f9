package controlplane_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	approval = v1.PauseKind_PAUSE_KIND_APPROVAL
	question = v1.PauseKind_PAUSE_KIND_QUESTION
	heldGate = v1.PauseKind_PAUSE_KIND_GATE
)

func (h held) pausing(pause *v1.Pause) *runnerv1.FinishRequest {
	return &runnerv1.FinishRequest{Lease: h.GetLease(), State: paused, Pause: pause}
}

func (h held) pause(id string, kind v1.PauseKind) *v1.Pause {
	h.by.t.Helper()
	pause := &v1.Pause{Id: id, Kind: kind, Text: "About " + id + "?"}
	call(h.by.t, h.by.Finish, h.pausing(pause))
	return pause
}

func (p *person) decisions(key string) []*v1.Decision {
	p.t.Helper()
	return slices.DeleteFunc(each(p.log(key), (*v1.Event).GetDecided), func(d *v1.Decision) bool { return d == nil })
}

func TestAPausedRunWaitsWithNoRunnerAndGoesOnOnceApproved(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	n := p.runner("one")
	key := p.create("Work")
	first := n.claim()
	first.save(1, "half done")
	pause := first.pause("ship", approval)

	session := p.session(key)
	assert.Equal(t, paused, session.GetState())
	assertProto(t, pause, session.GetRuns()[0].GetPause())
	assertProto(t, pause, call(t, p.ListSessions, &v1.ListSessionsRequest{}).GetSessions()[0].GetPause())
	assertProto(t, pause, p.awaitChange(key, 3).GetPause())
	assert.Zero(t, call(t, p.ListRunners, &v1.ListRunnersRequest{}).GetRunners()[0].GetRunning())
	refused(t, connect.CodeAborted, "lease", n.Renew, &runnerv1.RenewRequest{Lease: first.GetLease()})

	sent := call(t, p.SendMessage, &v1.SendMessageRequest{Key: key, Text: "Yes"})
	assert.EqualValues(t, 2, sent.GetRun(), "words are no approval")
	assert.Nil(t, sent.GetAnswered())
	n.findsNothing()

	refused(t, connect.CodeFailedPrecondition, "nothing to waive", p.ApproveSession, &v1.ApproveSessionRequest{Key: key, Waive: true})
	approved := call(t, r.member("acme", "member").ApproveSession, &v1.ApproveSessionRequest{Key: key, Text: "\ufeffGo\r\nahead ", Pause: "ship"})
	assertProto(t, pause, approved.GetPause())
	assert.Equal(t, queued, approved.GetSession().GetState())
	assert.Nil(t, approved.GetSession().GetPause())
	refused(t, connect.CodeFailedPrecondition, "member has approved", p.RejectSession, &v1.RejectSessionRequest{Key: key})

	second := n.claim()
	assert.Equal(t, first.GetLease().GetRunId(), second.GetLease().GetRunId())
	assert.Equal(t, "half done", second.bundle())
	assert.Equal(t, []string{"Work"}, own(second.Assignment))
	want := &v1.Decision{Pause: "ship", Approved: true, Text: "Go\nahead", Author: "member"}
	for _, got := range [][]*v1.Decision{second.GetDecisions(), p.decisions(key)} {
		require.Len(t, got, 1)
		assertProto(t, want, got[0])
	}
}

func TestAMessageAnswersAQuestion(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	run := n.claim()
	p.send(key, "Sent before it asked")
	pause := run.pause("which", question)

	sent := call(t, p.SendMessage, &v1.SendMessageRequest{Key: key, Text: "This one", Attachments: files("this.png", "image")})
	assert.EqualValues(t, 1, sent.GetRun())
	assertProto(t, pause, sent.GetAnswered())
	run = n.claim()
	require.Len(t, run.GetDecisions(), 1)
	assertProto(t, &v1.Decision{Pause: "which", Approved: true, Text: "This one", Author: "owner"}, run.GetDecisions()[0])
	assert.Equal(t, []string{"this.png=image"}, attached(run))
	run.finish(succeeded)
	assert.Equal(t, []string{"Sent before it asked"}, own(n.claim().Assignment))
}

func TestALaterRunKnowsOnlyOfApprovals(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	told := func(run held) []string {
		return each(run.GetDecisions(), func(d *v1.Decision) string { return fmt.Sprint(d.GetPause(), " ", d.GetApproved(), d.GetWaived()) })
	}
	n.claim().pause("plan", approval)
	call(t, p.RejectSession, &v1.RejectSessionRequest{Key: key})
	n.claim().pause("gate", heldGate)
	refused(t, connect.CodeFailedPrecondition, "waits for something else", p.ApproveSession, &v1.ApproveSessionRequest{Key: key, Pause: "plan"})
	refused(t, connect.CodeFailedPrecondition, "waits for something else", p.RejectSession, &v1.RejectSessionRequest{Key: key, Pause: "plan"})
	call(t, p.ApproveSession, &v1.ApproveSessionRequest{Key: key, Waive: true})
	run := n.claim()
	assert.Equal(t, []string{"plan false false", "gate true true"}, told(run))
	run.finish(succeeded)
	refused(t, connect.CodeFailedPrecondition, "its last Run has ended", p.ApproveSession, &v1.ApproveSessionRequest{Key: key})

	p.send(key, "More")
	refused(t, connect.CodeFailedPrecondition, "not paused; it is queued", p.ApproveSession, &v1.ApproveSessionRequest{Key: key})
	assert.Equal(t, []string{"gate true true"}, told(n.claim()))
}

func TestOfThoseWhoDecideAtOnceOneIsHeard(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	other := signIn(t, r.addReplica(), r.member("acme", "member").token)
	n := p.runner("one")
	key := p.create("Work")
	run := n.claim()
	for round := range 10 {
		run.pause(fmt.Sprint(round), approval)
		var yes, no error
		var both sync.WaitGroup
		both.Go(func() { _, yes = p.ApproveSession(t.Context(), &v1.ApproveSessionRequest{Key: key}) })
		both.Go(func() { _, no = other.RejectSession(t.Context(), &v1.RejectSessionRequest{Key: key}) })
		both.Wait()

		run = n.claim()
		require.Len(t, run.GetDecisions(), round+1)
		if run.GetDecisions()[round].GetApproved() {
			require.NoError(t, yes)
			require.ErrorContains(t, no, "owner has approved")
		} else {
			require.NoError(t, no)
			require.ErrorContains(t, yes, "member has rejected")
		}
	}
	assert.Len(t, p.decisions(key), 10)
}

func TestACancelWinsWhetherOrNotADecisionCameFirst(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	for range 10 {
		key := p.create("Work")
		n.claim().pause("ship", approval)
		decided := make(chan error)
		go func() {
			_, err := p.ApproveSession(t.Context(), &v1.ApproveSessionRequest{Key: key})
			decided <- err
		}()
		p.cancel(key)
		if err := <-decided; err == nil {
			assert.Len(t, p.decisions(key), 1)
		} else {
			assert.ErrorContains(t, err, "its last Run has ended")
			assert.Empty(t, p.decisions(key))
		}
		assert.Equal(t, cancelled, p.session(key).GetState())
		assert.Nil(t, p.run(key, 1).GetPause())
		n.findsNothing()
	}

	key := p.create("Work")
	run := n.claim()
	p.cancel(key)
	run.pause("too late", approval)
	assert.Equal(t, cancelled, p.session(key).GetState())
	assert.Nil(t, p.awaitChange(key, 3).GetPause())
}

func TestTheEndOfItsSessionCancelsAPausedRun(t *testing.T) {
	t.Parallel()
	r := start(t, withLease(time.Hour))
	p := r.acme()
	n := p.runner("one")
	over, open := p.create("Work"), p.create("Work")
	n.claim().pause("ship", approval)
	n.claim().pause("ship", approval)
	r.exec("UPDATE sessions SET ended_at = now() WHERE key = $1", over)
	refused(t, connect.CodeFailedPrecondition, "has ended", p.ApproveSession, &v1.ApproveSessionRequest{Key: over})

	r.addReaper()
	r.await("SELECT count(*) > 0 FROM runs WHERE state = 'cancelled'")
	assert.Contains(t, p.run(over, 1).GetReason(), "merged or closed")
	assert.Equal(t, paused, p.session(open).GetState())
}

func TestPausesHaveALimitOfTheirOwn(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	n := p.runner("one")
	key := p.create("Work")
	r.exec("UPDATE runs SET attempt = 99, pauses = 99")
	n.claim().finish(queued)
	n.claim().pause("the hundredth", approval)
	call(t, p.ApproveSession, &v1.ApproveSessionRequest{Key: key})
	n.claim().pause("one more", approval)
	assert.Equal(t, failed, p.session(key).GetState())
	assert.Contains(t, p.run(key, 1).GetReason(), "at most 100 times")
}

func TestARunnersPauseIsChecked(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	for _, pause := range []*v1.Pause{
		nil, {Kind: approval, Text: "Go?"}, {Id: "a\x00", Kind: approval, Text: "Go?"}, {Id: "a", Text: "Go?"}, {Id: "a", Kind: 9, Text: "Go?"}, {Id: "a", Kind: approval},
	} {
		refused(t, connect.CodeInvalidArgument, "needs a Pause", run.by.Finish, run.pausing(pause))
	}
	id, text := strings.Repeat("é", 100), strings.Repeat("é", 9999)
	refused(t, tooMuch, "100 characters", run.by.Finish, run.pausing(&v1.Pause{Id: id + "x", Kind: approval, Text: text}))
	refused(t, tooMuch, "10000", run.by.Finish, run.pausing(&v1.Pause{Id: id, Kind: approval, Text: text + "xx"}))
	call(t, run.by.Finish, run.pausing(&v1.Pause{Id: id, Kind: approval, Text: text + "\x00"}))
	assert.Equal(t, text+"\ufffd", p.session(key).GetPause().GetText())
}

func TestARunnerReportsItemsAndFindingsButNoDecision(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	started := &v1.Event_StepStarted{StepStarted: &v1.StepStarted{}}
	appending := func(event *v1.Event) *runnerv1.AppendEventsRequest {
		return &runnerv1.AppendEventsRequest{Lease: run.GetLease(), Events: []*v1.Event{event}}
	}
	refused(t, connect.CodeInvalidArgument, "kind of event", run.by.AppendEvents, appending(&v1.Event{Kind: &v1.Event_Decided{Decided: &v1.Decision{Approved: true}}}))
	refused(t, tooMuch, "1000 bytes", run.by.AppendEvents, appending(&v1.Event{Item: strings.Repeat("x", 1001), Kind: started}))
	run.append(0,
		&v1.Event{Step: "review", Kind: started}, &v1.Event{Item: "security", Kind: started},
		&v1.Event{Kind: &v1.Event_Found{Found: &v1.Finding{Id: "F1"}}},
		&v1.Event{Kind: &v1.Event_Answered{Answered: &v1.Answer{Id: "F1"}}},
		&v1.Event{Kind: &v1.Event_Recorded{Recorded: &v1.Record{Text: "Why"}}})
	assert.Equal(t, "review", p.run(key, 1).GetStep())
	log := p.log(key)
	assert.Equal(t, "Why", log[len(log)-1].GetRecorded().GetText())
}
