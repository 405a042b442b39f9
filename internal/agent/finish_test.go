package agent_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func triage(t *testing.T, turns ...modeltest.Turn) *rig {
	t.Helper()
	r := play(t, turns...)
	r.brief.Outcomes = []blueprint.Outcome{"bug", "not_a_bug"}
	r.brief.Results = []blueprint.Result{{Name: "cause", Description: "Why"}, {Name: "files", Description: "Where", List: true}}
	return r
}

func TestAMalformedReportIsSentBack(t *testing.T) {
	t.Parallel()
	results := args{"Cause": "A typo", "files": []string{"a", "b"}, "undeclared": 1}
	for message, input := range map[string]args{
		"must be one of: bug, not_a_bug, failed":             {"outcome": "done", "results": results},
		`"outcome" must be one of`:                           {"results": results},
		`"summary" has the wrong type`:                       {"outcome": "bug", "summary": []string{"a"}, "results": results},
		`"results" has the wrong type`:                       {"outcome": "bug", "results": "none"},
		"results.cause is missing; results.files is missing": {"outcome": "not_a_bug"},
		"results.cause must be a string":                     {"outcome": "bug", "results": args{"cause": 1, "files": []string{}}},
		"results.files must be an array of strings":          {"outcome": "bug", "results": args{"cause": "", "files": "a"}},
		"results.files has over 500 items":                   {"outcome": "bug", "results": args{"cause": "", "files": make([]string, 501)}},
		"results.cause is over 32 KiB":                       {"outcome": "bug", "results": args{"cause": strings.Repeat("x", 33<<10), "files": []string{}}},
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			r := triage(t, turn(call("finish", input)), turn(call("finish", args{"outcome": " Bug", "results": results})))
			assert.Equal(t, agent.Report{
				Outcome: "bug",
				Results: []agent.Value{{Name: "cause", Text: "A typo"}, {Name: "files", List: []string{"a", "b"}}},
			}, r.finish())
			assert.Contains(t, r.lastRequest().LastResults()[0].Text, message)
		})
	}
}

func TestGivingUpNeedsNoResults(t *testing.T) {
	t.Parallel()
	r := triage(t, turn(call("finish", args{"outcome": "failed", "summary": "No compiler."})))
	assert.Equal(t, agent.Report{Outcome: blueprint.Failed, Summary: "No compiler."}, r.finish())
}

func TestTheOnlyOutcomeMayBeLeftOut(t *testing.T) {
	t.Parallel()
	assert.Equal(t, agent.Report{Outcome: blueprint.Done}, play(t, turn(call("finish", args{}))).finish())
}

func TestFinishWaitsForTheRestOfItsTurn(t *testing.T) {
	t.Parallel()
	claim := call("finish", args{"summary": "The tests pass."})
	r := play(t, turn(claim, shell("false")), turn(done.Calls[0], write("last", "word"), claim))
	assert.Equal(t, "Done.", r.finish().Summary)
	assert.Contains(t, r.lastRequest().LastResults()[0].Text, "another call in this turn failed")
	assert.Equal(t, "word", r.get("last"))
}

func TestProseIsCutToSize(t *testing.T) {
	t.Parallel()
	long := "\x00" + strings.Repeat("é", 20_000)
	report := play(t, turn(call("finish", args{"title": long, "summary": long, "commit_message": long}))).finish()
	for limit, text := range map[int]string{200: report.Title, 32 << 10: report.Summary, 8 << 10: report.CommitMessage} {
		require.True(t, utf8.ValidString(text))
		assert.InDelta(t, limit-1, len(text), 1)
		assert.NotContains(t, text, "\x00")
	}
}

func TestRepositoriesAreSpeltAsTheBriefHasThem(t *testing.T) {
	t.Parallel()
	choose := func(names ...string) modeltest.Turn {
		return turn(call("finish", args{"results": args{"where": names}}))
	}
	r := play(t, choose("api", "docs"), choose("web", " API", "Web"))
	r.brief.Repositories, r.brief.Results = twoRepositories(), []blueprint.Result{{Name: "where", List: true, Repositories: true}}
	assert.Equal(t, []agent.Value{{Name: "where", List: []string{"Web", "api"}}}, r.finish().Results)
	assert.Contains(t, r.lastRequest().LastResults()[0].Text, `results.where holds "docs", which is not among the repositories (api, Web)`)
}

func TestAReadOnlyStepOnlyAnswers(t *testing.T) {
	t.Parallel()
	r := play(t, turn(call("finish", args{"summary": "In date.go.", "title": "No", "commit_message": "No"})))
	r.brief.ReadOnly = true
	assert.Equal(t, agent.Report{Outcome: blueprint.Done, Summary: "In date.go."}, r.finish())
	for _, untrue := range []string{"title", "commit_message", "publishes the branch"} {
		assert.NotContains(t, string(r.lastRequest().Body), untrue)
	}
}
