package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/devboxes/devboxes/internal/cli/api"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// authorize calls organization.get, whose own work needs no query.
func (p *plane) authorize(ctx context.Context) ([]figure, error) {
	made, err := p.owner.Tokens.CreateToken(ctx, &v1.CreateTokenRequest{Name: "narrow", Operations: []string{"session.*"}, Projects: []string{"api"}})
	if err != nil {
		return nil, err
	}
	client := api.New(p.owner.URL, made.GetSecret())
	var calls, pings samples
	var trips []int64
	for range 501 {
		before := p.trips.Load()
		err := calls.time(func() error {
			_, err := client.Organizations.GetOrganization(ctx, &v1.GetOrganizationRequest{})
			return err
		})
		if err != nil {
			return nil, err
		}
		trips = append(trips, p.trips.Load()-before)
		if err := pings.time(func() error { return p.sql.Ping(ctx) }); err != nil {
			return nil, err
		}
	}
	slices.Sort(trips) // background jobs add to a few samples
	median := trips[len(trips)/2]
	return []figure{{
		name: "Round trips to authorize a call", measured: fmt.Sprintf("%d; the whole call takes %s", median, ms(calls.median())),
		baseline: fmt.Sprintf("one round trip %.2f ms", pings.median().Seconds()*1000), target: "at most 1", met: median <= 1,
	}}, nil
}

// The oldest 100 Sessions alone are paused, in the second Project, or have the rare word: the worst
// case for a list that starts with the newest.
const addSessions = `
WITH added AS (
    INSERT INTO sessions (organization_id, project_id, key, title, branch, blueprint, blueprint_version, state)
    SELECT j.organization_id, j.id, upper(j.name) || '-' || n, 'Fix the ' || CASE WHEN n <= 100 THEN 'heisenbug' ELSE 'bug' END || ' in module' || n % 1000,
           'devboxes/' || n, 'quick', 1, CASE WHEN n <= 100 THEN 'paused' ELSE 'succeeded' END::run_state
    FROM generate_series($1::int + 1, $2::int) n JOIN projects j ON j.name = CASE WHEN n <= 100 THEN 'web' ELSE 'api' END ORDER BY n
    RETURNING *
)
INSERT INTO runs (organization_id, session_id, number, state, local, finished_at)
SELECT organization_id, id, 1, state, false, CASE WHEN state = 'succeeded' THEN now() END FROM added`

// fill grows the Organization from one number of Sessions to another, each with a Run.
func (p *plane) fill(ctx context.Context, from, to int) error {
	if _, err := p.sql.Exec(ctx, "SET session_replication_role = replica"); err != nil { // no triggers
		return err
	}
	if _, err := p.sql.Exec(ctx, addSessions, from, to); err != nil {
		return err
	}
	if _, err := p.sql.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return err
	}
	_, err := p.sql.Exec(ctx, "CHECKPOINT")
	return err
}

func (p *plane) list(ctx context.Context) ([]figure, error) {
	lists := []struct {
		name    string
		request *v1.ListSessionsRequest
		timings []samples
	}{
		{name: "Listing 1,000,000 Sessions", request: &v1.ListSessionsRequest{}},
		{name: "  by Project", request: &v1.ListSessionsRequest{Project: "web"}},
		{name: "  by state", request: &v1.ListSessionsRequest{State: v1.RunState_RUN_STATE_PAUSED}},
		{name: "  by a rare word", request: &v1.ListSessionsRequest{Query: "heisenbug"}},
		{name: "  by a common word", request: &v1.ListSessionsRequest{Query: "fix"}},
	}
	held := 0
	for _, size := range []int{10_000, 1_000_000} {
		if err := p.fill(ctx, held, size); err != nil {
			return nil, err
		}
		held = size
		for i, list := range lists {
			var times samples
			for range 5*rounds + 1 {
				err := times.time(func() error {
					page, err := p.owner.Sessions.ListSessions(ctx, list.request)
					if err == nil && len(page.GetSessions()) != 50 {
						err = fmt.Errorf("%s gave %d Sessions", list.name, len(page.GetSessions()))
					}
					return err
				})
				if err != nil {
					return nil, err
				}
			}
			lists[i].timings = append(lists[i].timings, times)
		}
	}
	var figures []figure
	for _, list := range lists {
		few, many := list.timings[0].median(), list.timings[1].median()
		figures = append(figures, figure{
			name: list.name, measured: fmt.Sprintf("%s, %.2fx", ms(many), many.Seconds()/few.Seconds()),
			baseline: "10,000 Sessions " + ms(few), target: "at most 2x", met: many <= 2*few,
		})
	}
	return figures, nil
}
