package cli_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// spend does a Run that calls a model once. A nil cost means that it has no price.
func (p *puppet) spend(model string, cost *int64) {
	p.claim()
	turn := &v1.AgentTurn{Model: model, Usage: &v1.Usage{Turns: 1, OutputTokens: 10, CostMicros: cost}}
	_, err := p.client.AppendEvents(p.t.Context(), &runnerv1.AppendEventsRequest{
		Lease: p.assignment.GetLease(), Events: []*v1.Event{{Step: "work", Kind: &v1.Event_AgentTurn{AgentTurn: turn}}},
	})
	require.NoError(p.t, err)
	p.finish(v1.RunState_RUN_STATE_SUCCEEDED, "")
}

func TestInsights(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	assert.Contains(t, r.fails(0, "insights"), "Start one with `devboxes create`")

	runner := r.withProject(repository(t, t.TempDir()), "--blueprint", "quick")
	for range 4 {
		r.ok("create", "Work")
		runner.spend("a/large", new(int64(1_500_000)))
	}
	r.ok("send", "API-1", "More")
	runner.spend("a/large", new(int64(1_000_000)))
	assert.Regexp(t, `Merged +none ended · 0 still open\nFollow-ups .*\nCost +\$7.00\nCost per merged +none merged\n`, r.ok("insights"))

	r.ok("create", "Work")
	runner.spend("b/unpriced", nil)
	database, err := pgx.Connect(t.Context(), r.config.DatabaseURL)
	require.NoError(t, err)
	defer database.Close(t.Context())
	_, err = database.Exec(t.Context(), `
		INSERT INTO pull_requests (organization_id, session_id, repository, number, url, draft, state, created_at, ended_at)
		SELECT s.organization_id, s.id, r.name, 1, '', false, ('{merged,merged,closed,open,merged}'::pull_request_state[])[s.position],
		       s.created_at + s.position * interval '10 minutes', '2030-01-31 23:58Z'::timestamptz + s.position * interval '50 seconds'
		FROM sessions s JOIN session_repositories r ON r.session_id = s.id`)
	require.NoError(t, err)

	since := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	got := r.run("insights", "--project", "API", "--since", since)
	assert.Equal(t, `Sessions            5 since `+since+`
Merged              75% (3 of 4) · 1 still open
First pull request  median 30m00s · 90th percentile 46m00s · of 5 Sessions
Follow-ups          0.20 a Session · 1 in all
Cost                at least $7.00
Cost per merged     at least $2.33

MONTH    MERGED
2030-01  100% (2 of 2)
2030-02  50% (1 of 2)

PROJECT  SESSIONS  MERGED        OPEN  FIRST PR  FOLLOW-UPS  COST PER MERGED
api      5         75% (3 of 4)  1     30m00s    0.20        at least $2.33

BLUEPRINT  SESSIONS  MERGED        OPEN  FIRST PR  FOLLOW-UPS  COST PER MERGED
quick      5         75% (3 of 4)  1     30m00s    0.20        at least $2.33

MAIN MODEL  SESSIONS  MERGED         OPEN  FIRST PR  FOLLOW-UPS  COST PER MERGED
a/large     4         66% (2 of 3)   1     25m00s    0.25        $3.50
b/unpriced  1         100% (1 of 1)  0     50m00s    0.00        unknown
`, got.stdout)
	assert.Contains(t, got.stderr, "1 Session used a model with no price")

	for _, when := range []string{"90d", " 2 Days ", since[:7], since[:4], since + "t00:00:00z"} {
		var insights v1.GetInsightsResponse
		r.decode(&insights, "insights", "--since", when)
		assert.Equal(t, 0.75, insights.GetTotal().GetPullRequests().GetMergeRate(), when)
	}
	for _, when := range []string{"3m", "90m", "90", "01/02/2026", "2026-13"} {
		assert.Contains(t, r.fails(2, "insights", "--since", when), "such as 90d", when)
	}
	assert.Contains(t, r.fails(1, "insights", "--since", "2001"), "last 5 years")
	assert.Contains(t, r.fails(1, "insights", "--project", "web"), "no Project")
}
