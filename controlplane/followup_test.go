package controlplane_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// The command line overrides these.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	_ = flag.Set("rapid.nofailfile", "true")
}

func TestFollowUpsShareARunUntilARunnerHasSeenIt(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Task")
	assert.EqualValues(t, 2, p.send(key, "A"), "the task has the first Run to itself")
	assert.EqualValues(t, 2, p.send(key, "\ufeff B\r\nand more\r\n"))
	first := n.claim()
	assert.Equal(t, []string{"Task"}, each(first.GetMessages(), (*runnerv1.Message).GetText))
	first.finish(succeeded)

	n.claim().finish(queued)
	assert.EqualValues(t, 3, p.send(key, "C"), "Run 2 is queued, but may have a checkpoint past its start")
	assert.Equal(t, []string{"Task", "A", "B\nand more"}, each(n.claim().GetMessages(), (*runnerv1.Message).GetText))
}

// conversation is one Session, as a person and a Runner each saw it.
type conversation struct {
	p   *person
	n   *runner
	key string

	sent     []string
	promised map[int32][]string // by what session.send answered
	given    map[int32][]string // by the Assignments
	lease    *runnerv1.Lease
}

func (c *conversation) send(ctx context.Context) error {
	text := fmt.Sprint("Message ", len(c.sent))
	res, err := c.p.SendMessage(ctx, &v1.SendMessageRequest{Key: c.key, Text: text})
	c.sent, c.promised[res.GetRun()] = append(c.sent, text), append(c.promised[res.GetRun()], text)
	return err
}

// advance ends the held Run that way, or else claims one.
func (c *conversation) advance(ctx context.Context, end v1.RunState) error {
	if lease := c.lease; lease != nil {
		c.lease = nil
		_, err := c.n.Finish(ctx, &runnerv1.FinishRequest{Lease: lease, State: end})
		return err
	}
	res, err := c.n.Claim(ctx, &runnerv1.ClaimRequest{})
	a := res.GetAssignment()
	if c.lease = a.GetLease(); a == nil {
		return err
	}
	if earlier, ok := c.given[a.GetRun()]; ok && !slices.Equal(earlier, own(a)) {
		return fmt.Errorf("one Run, %d, was given %q, and then %q", a.GetRun(), earlier, own(a))
	} else if !ok && int(a.GetRun()) != len(c.given)+1 {
		return fmt.Errorf("the Runs came out of order: %d after %d", a.GetRun(), len(c.given))
	}
	c.given[a.GetRun()] = own(a)
	return nil
}

func TestAFollowUpSentAtAnyMomentReachesOneRunInOrder(t *testing.T) {
	t.Parallel()
	r := start(t)
	far := r.addReplica()
	organizations := 0
	rapid.Check(t, func(rt *rapid.T) {
		organizations++
		p := r.owner(fmt.Sprint("acme-", organizations))
		p.plainProject("api", remote)
		c := &conversation{
			p: signIn(t, far, p.token), n: p.runner("one"), key: p.create("Task"),
			sent: []string{"Task"}, promised: map[int32][]string{1: {"Task"}}, given: map[int32][]string{},
		}
		for range rapid.IntRange(4, 16).Draw(rt, "moments") {
			// In each moment, the person and the Runner act at once.
			sends, end := rapid.IntRange(0, 2).Draw(rt, "sends"), rapid.SampledFrom([]v1.RunState{succeeded, failed, queued}).Draw(rt, "end")
			var sending sync.WaitGroup
			sending.Go(func() {
				for range sends {
					assert.NoError(rt, c.send(t.Context()))
				}
			})
			if rapid.IntRange(0, 3).Draw(rt, "rest") < 3 {
				assert.NoError(rt, c.advance(t.Context(), end))
			}
			sending.Wait()
		}
		for idle := false; !idle; {
			idle = c.lease == nil
			require.NoError(rt, c.advance(t.Context(), succeeded))
			idle = idle && c.lease == nil
		}

		require.Equal(rt, c.promised, c.given)
		var inOrder []string
		for run := range int32(len(c.given)) {
			inOrder = append(inOrder, c.given[run+1]...)
		}
		require.Equal(rt, c.sent, inOrder)
	})
}
