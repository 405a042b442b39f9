package controlplane_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// pastSession is written straight to the database, since no operation makes the past.
type pastSession struct {
	project, blueprint string
	created            time.Time
	ended              *time.Time
	followUps          int
	pulls              []pastPull
	calls              []pastCall
}

type pastPull struct {
	state  string
	opened time.Time
	ended  *time.Time
}

type pastCall struct {
	model   string
	written int64
	cost    *int64
}

func (r *rig) remember(organization string, sessions ...pastSession) {
	r.t.Helper()
	org := column[uuid.UUID](r, "SELECT id FROM organizations WHERE name = $1", organization)[0]
	batch := &pgx.Batch{}
	for _, s := range sessions {
		id := uuid.New()
		batch.Queue(`INSERT INTO projects (organization_id, name, settings) VALUES ($1, $2, '{}') ON CONFLICT DO NOTHING`, org, s.project)
		batch.Queue(`INSERT INTO blueprints VALUES ($1, $2, 1, '', '', false) ON CONFLICT DO NOTHING`, org, s.blueprint)
		batch.Queue(`INSERT INTO sessions (organization_id, id, project_id, key, title, branch, blueprint, blueprint_version, created_at, ended_at)
			SELECT $1, $2, id, gen_random_uuid(), '', '', $4, 1, $5, $6 FROM projects WHERE organization_id = $1 AND name = $3`,
			org, id, s.project, s.blueprint, s.created, s.ended)
		batch.Queue(`INSERT INTO runs (organization_id, session_id, number, local, state) VALUES ($1, $2, 1, false, 'failed')`, org, id)
		batch.Queue(`INSERT INTO messages (organization_id, session_id, run_number, text) SELECT $1, $2, 1, '' FROM generate_series(0, $3)`, org, id, s.followUps)
		for i, pull := range s.pulls {
			batch.Queue(`INSERT INTO session_repositories VALUES ($1, $2, $3, '', '')`, org, id, strconv.Itoa(i))
			batch.Queue(`INSERT INTO pull_requests (organization_id, session_id, repository, number, url, draft, state, created_at, ended_at)
				VALUES ($1, $2, $3, 1, '', false, $4, $5, $6)`, org, id, strconv.Itoa(i), pull.state, pull.opened, pull.ended)
		}
		for i, c := range s.calls {
			batch.Queue(`INSERT INTO step_usages VALUES ($1, $2, 1, $3, $4, 1, 9, $5, 0, 0, $6)`, org, id, strconv.Itoa(i), c.model, c.written, c.cost)
		}
	}
	require.NoError(r.t, r.sql.SendBatch(r.t.Context(), batch).Close())
}

func randomPast(random *rand.Rand, now time.Time) pastSession {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	sometimes := func(at time.Time) *time.Time {
		if random.IntN(4) == 0 {
			return nil
		}
		return new(at.Add(time.Duration(random.IntN(40*24)) * time.Hour))
	}
	s := pastSession{
		project: pick("api", "api", "web", "docs"), blueprint: pick("one", "two"), followUps: random.IntN(4),
		created: now.Add(-time.Duration(random.IntN(500*24)) * time.Hour),
	}
	s.ended = sometimes(s.created)
	for range random.IntN(4) {
		opened := s.created.Add(time.Duration(random.IntN(9000)) * time.Second)
		s.pulls = append(s.pulls, pastPull{pick("merged", "merged", "closed", "open"), opened, sometimes(opened)})
	}
	for range random.IntN(5) {
		c := pastCall{model: pick("a/large", "a/small", "b/large", "b/unpriced"), written: random.Int64N(4)}
		if c.model != "b/unpriced" {
			c.cost = new(random.Int64N(5_000_000))
		}
		s.calls = append(s.calls, c)
	}
	return s
}

func (s pastSession) mainModel() (main string) {
	written := map[string]int64{}
	for _, c := range s.calls {
		written[c.model] += c.written
	}
	for _, model := range slices.Sorted(maps.Keys(written)) {
		if main == "" || written[model] > written[main] {
			main = model
		}
	}
	return main
}

func tally(counts *v1.PullRequestCounts, state string) {
	*map[string]*int64{"merged": &counts.Merged, "closed": &counts.Closed, "open": &counts.Open}[state]++
	if ended := counts.GetMerged() + counts.GetClosed(); ended > 0 {
		counts.MergeRate = new(float64(counts.GetMerged()) / float64(ended))
	}
}

func percentile(values []time.Duration, share float64) *durationpb.Duration {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	rank := share * float64(len(values)-1)
	low, high := values[int(rank)], values[int(math.Ceil(rank))]
	return durationpb.New((low + time.Duration(float64(high-low)*(rank-math.Floor(rank)))).Round(time.Millisecond))
}

func plainFigures(sessions []pastSession) *v1.Figures {
	f := &v1.Figures{Sessions: int64(len(sessions)), PullRequests: &v1.PullRequestCounts{}}
	var waits []time.Duration
	var cost int64
	for _, s := range sessions {
		f.FollowUps += int64(s.followUps)
		for _, pull := range s.pulls {
			tally(f.GetPullRequests(), pull.state)
		}
		if len(s.pulls) > 0 {
			waits = append(waits, slices.Min(each(s.pulls, func(p pastPull) time.Duration { return p.opened.Sub(s.created) })))
		}
		if slices.ContainsFunc(s.calls, func(c pastCall) bool { return c.cost == nil }) {
			f.UnpricedSessions++
		}
		for _, c := range s.calls {
			cost += *cmp.Or(c.cost, new(int64))
		}
	}
	f.SessionsWithPullRequest, f.MedianTimeToPullRequest, f.P90TimeToPullRequest = int64(len(waits)), percentile(waits, 0.5), percentile(waits, 0.9)
	if cost > 0 || f.GetUnpricedSessions() == 0 {
		if f.CostMicros = &cost; f.GetPullRequests().GetMerged() > 0 {
			f.CostPerMergedMicros = new(int64(math.Ceil(float64(cost) / float64(f.GetPullRequests().GetMerged()))))
		}
	}
	return f
}

func plainBreakdown(sessions []pastSession, name func(pastSession) string) *v1.Breakdown {
	groups, by := map[string][]pastSession{}, &v1.Breakdown{}
	for _, s := range sessions {
		groups[name(s)] = append(groups[name(s)], s)
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		by.Groups = append(by.Groups, &v1.Breakdown_Group{Name: name, Figures: plainFigures(groups[name])})
	}
	slices.SortStableFunc(by.Groups, func(a, b *v1.Breakdown_Group) int { return len(groups[b.GetName()]) - len(groups[a.GetName()]) })
	return by
}

func plainInsights(all []pastSession, project string, since time.Time) *v1.GetInsightsResponse {
	sessions := slices.DeleteFunc(slices.Clone(all), func(s pastSession) bool {
		return s.created.Before(since) || project != "" && s.project != project
	})
	res := &v1.GetInsightsResponse{
		Since: timestamppb.New(since), Total: plainFigures(sessions), Models: plainBreakdown(sessions, pastSession.mainModel),
		Projects:   plainBreakdown(sessions, func(s pastSession) string { return s.project }),
		Blueprints: plainBreakdown(sessions, func(s pastSession) string { return s.blueprint }),
	}
	res.StartMonths = plainBreakdown(sessions, func(s pastSession) string { return s.created.Format("2006-01") }).GetGroups()
	slices.SortFunc(res.StartMonths, func(a, b *v1.Breakdown_Group) int { return cmp.Compare(a.GetName(), b.GetName()) })
	months := map[string]*v1.PullRequestCounts{}
	for _, s := range sessions {
		for _, pull := range s.pulls {
			if month := cmp.Or(pull.ended, s.ended, &pull.opened).UTC().Format("2006-01"); pull.state != "open" {
				months[month] = cmp.Or(months[month], &v1.PullRequestCounts{})
				tally(months[month], pull.state)
			}
		}
	}
	for _, month := range slices.Sorted(maps.Keys(months)) {
		res.Months = append(res.Months, &v1.Month{Month: month, PullRequests: months[month]})
	}
	return res
}

func TestInsightsMatchAPlainCalculation(t *testing.T) {
	t.Parallel()
	r := start(t, withParameter("timezone", "Pacific/Kiritimati")) // fourteen hours from UTC
	now := time.Now().UTC().Truncate(time.Second)
	people, pasts := map[string]*person{}, map[string][]pastSession{}
	for seed, size := range []int{0, 1, 3, 30, 300} {
		organization, random := fmt.Sprint("of-", size), rand.New(rand.NewPCG(uint64(seed), 7))
		people[organization] = r.owner(organization)
		people[organization].plainProject("api", remote)
		for range size {
			pasts[organization] = append(pasts[organization], randomPast(random, now))
		}
		r.remember(organization, pasts[organization]...)
	}
	for organization, p := range people {
		for _, project := range []string{"", "api"} {
			for _, days := range []int{10, 100, 600} {
				since := now.AddDate(0, 0, -days)
				got := call(t, p.GetInsights, &v1.GetInsightsRequest{Project: project, Since: timestamppb.New(since)})
				assertProto(t, plainInsights(pasts[organization], project, since), got)
			}
		}
	}
}

func TestInsightsAreBoundedInPeriodAndRows(t *testing.T) {
	t.Parallel()
	r := start(t)
	p, now := r.owner("acme"), time.Now().UTC()
	var past []pastSession
	for i := range 103 {
		past = append(past, pastSession{project: fmt.Sprint("p", i), blueprint: "one", created: now, calls: []pastCall{{"a/large", 1, new(int64(1e18))}}})
	}
	r.remember("acme", append(past, pastSession{project: "old", blueprint: "one", created: now.AddDate(-1, 0, -1)})...)

	got := call(t, p.GetInsights, &v1.GetInsightsRequest{})
	assert.Equal(t, time.Date(now.Year()-1, now.Month()+1, 1, 0, 0, 0, 0, time.UTC), got.GetSince().AsTime())
	assert.EqualValues(t, 103, got.GetTotal().GetSessions(), "the total counts the groups that are left out")
	assert.Len(t, got.GetProjects().GetGroups(), 100)
	assert.EqualValues(t, 3, got.GetProjects().GetOmitted())
	assert.Positive(t, got.GetTotal().GetCostMicros(), "an absurd sum does not overflow")
	for _, since := range []time.Time{now.AddDate(-5, 0, -2), now.Add(time.Hour)} {
		refused(t, connect.CodeInvalidArgument, "the last 5 years", p.GetInsights, &v1.GetInsightsRequest{Since: timestamppb.New(since)})
	}
}
