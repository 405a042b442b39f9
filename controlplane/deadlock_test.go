package controlplane_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Postgres would break a deadlock by failing one side, which shows as an internal error in a call
// or in a reaper's log.
func TestClaimsSendsCancelsFinishesAndReapersNeverDeadlock(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	replicas := []*person{p, signIn(t, r.addReplica(withLease(60*time.Millisecond)), p.token)}
	keys := []string{p.create("Work"), p.create("Work"), p.create("Work")}
	ctx := t.Context()
	check := func(_ any, err error) {
		if err != nil {
			assert.Contains(t, []connect.Code{connect.CodeAborted, connect.CodeFailedPrecondition}, connect.CodeOf(err), err)
		}
	}

	var actors sync.WaitGroup
	for i := range uint64(4) {
		who, chance := replicas[i%2], rand.New(rand.NewPCG(1, i))
		actors.Go(func() {
			for range 50 {
				switch key := keys[chance.IntN(len(keys))]; chance.IntN(10) {
				case 0, 1:
					check(who.CancelSession(ctx, &v1.CancelSessionRequest{Key: key}))
				case 2:
					check(who.CommitBlueprint(ctx, &v1.CommitBlueprintRequest{Source: plainBlueprint}))
					check(who.UpdateProject(ctx, updating(&v1.Project{Name: "api"}, "budget")))
					check(who.CreateSession(ctx, &v1.CreateSessionRequest{Task: "Work"}))
				default:
					check(who.SendMessage(ctx, &v1.SendMessageRequest{Key: key, Text: "More"}))
				}
			}
		})
		n, luck := who.runner(fmt.Sprint("runner-", i)), rand.New(rand.NewPCG(2, i))
		actors.Go(func() {
			for range 50 {
				res, err := n.Claim(ctx, &runnerv1.ClaimRequest{})
				lease := res.GetAssignment().GetLease()
				if check(nil, err); lease == nil {
					continue
				}
				check(n.AppendEvents(ctx, &runnerv1.AppendEventsRequest{Lease: lease, Events: output("working")}))
				check(n.Renew(ctx, &runnerv1.RenewRequest{Lease: lease}))
				if luck.IntN(3) == 0 {
					check(r.sql.Exec(ctx, "UPDATE runs SET lease_expires_at = now() WHERE id = $1 AND state = 'running'", lease.GetRunId()))
				}
				check(n.SaveCheckpoint(ctx, saving(lease, 1, "work")))
				check(n.Finish(ctx, &runnerv1.FinishRequest{Lease: lease, State: []v1.RunState{succeeded, failed, queued}[luck.IntN(3)]}))
			}
		})
	}
	actors.Wait()

	for _, key := range keys {
		assertOneWriterAtATime(t, p.log(key))
	}
}

func assertOneWriterAtATime(t *testing.T, events []*v1.Event) {
	t.Helper()
	assertGapless(t, events)
	var holder int32
	for _, event := range events {
		switch change := event.GetRunChanged(); {
		case change.GetState() == running:
			require.Zero(t, holder, "two Runs of a Session ran at once")
			holder = event.GetRun()
		case change != nil && event.GetRun() == holder:
			holder = 0
		case event.GetOutput() != nil:
			require.Equal(t, holder, event.GetRun(), "a Run wrote without its lease")
		}
	}
}
