package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (p *puppet) pause(kind v1.PauseKind, text string) {
	_, err := p.client.Finish(p.t.Context(), &runnerv1.FinishRequest{
		Lease: p.assignment.GetLease(), State: v1.RunState_RUN_STATE_PAUSED, Reason: text, Pause: &v1.Pause{Id: kind.String(), Kind: kind, Text: text},
	})
	require.NoError(p.t, err)
}

// decided claims the Run again, and returns the last Decision that it is told.
func (p *puppet) decided() *v1.Decision {
	p.claim()
	decisions := p.assignment.GetDecisions()
	require.NotEmpty(p.t, decisions)
	return decisions[len(decisions)-1]
}

func TestEveryViewOfAPauseSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject(repository(t, t.TempDir()))
	create := r.start("create", "Work", "--wait")
	create.await(&create.stdout, "API-1\n")
	logs := r.start("logs", "-f", "api-1")
	runner.claim()
	runner.pause(v1.PauseKind_PAUSE_KIND_QUESTION, "Which \x1b[2Jport?")

	waited, status := r.run("wait", "api-1"), r.ok("status", "api-1")
	assert.Equal(t, []int{3, 3, 0}, []int{create.wait().status, waited.status, logs.wait().status})
	for _, shown := range []string{create.wait().stderr, waited.stdout, logs.wait().stdout, status, r.run("list").stderr} {
		assert.Equal(t, 1, strings.Count(shown, "Which port?"), shown)
		assert.Regexp(t, `\n  devboxes send API-1 "ANSWER" .*\n  devboxes approve API-1 .*\n  devboxes reject API-1 `, shown)
	}
	assert.Regexp(t, `^API-1  Work\n\n■ Run 1 waits for an answer\n  Which port\?\n`, status)
	assert.NotContains(t, r.ok("logs", "api-1", "--json"), "To go on")

	assert.Equal(t, "Run 1 of API-1 goes on with your answer.\n", r.run("send", "api-1", "8080").stderr)
	assert.Equal(t, "8080", runner.decided().GetText())
	assert.NotContains(t, r.ok("logs", "api-1"), "To go on")
}

func TestApproveAndReject(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject(repository(t, t.TempDir()))
	r.ok("create", "Work")
	assert.Contains(t, r.fails(1, "approve", "API-1"), "API-1 is not paused")
	runner.claim()
	runner.pause(v1.PauseKind_PAUSE_KIND_APPROVAL, "Ship it?")
	assert.Contains(t, r.fails(1, "approve", "API-1", "--waive"), "nothing to waive")
	assert.Regexp(t, `^Run 2 of API-1 will do this, but only after Run 1, which waits for a person.\n  Ship it\?\n(?s:.*)devboxes approve API-1\n`,
		r.run("send", "API-1", "Yes").stderr)
	assert.Contains(t, r.ok("logs", "API-1"), "devboxes approve API-1", "a queued follow-up leaves the pause")

	reject := r.piping("Not yet\r\n").start("reject", "api-1", "-m", "-", "--wait")
	reject.await(&reject.stderr, "Rejected: Ship it?")
	decision := runner.decided()
	assert.False(t, decision.GetApproved())
	assert.Equal(t, "Not yet", decision.GetText())
	runner.pause(v1.PauseKind_PAUSE_KIND_GATE, "It fails on the base too.")
	assert.Equal(t, 3, reject.wait().status)
	assert.Contains(t, reject.wait().stderr, "devboxes approve API-1 --waive")

	approve := r.start("approve", "api-1", "--waive", "-m", "- known", "--wait")
	approve.await(&approve.stderr, "Waived: ")
	decision = runner.decided()
	assert.True(t, decision.GetWaived())
	assert.Equal(t, "- known", decision.GetText())
	runner.finish(succeeded, "")
	assert.Zero(t, approve.wait().status)
}
