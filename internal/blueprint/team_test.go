package blueprint_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
)

// team has the keys by which several agents, and people, work together.
const team = `name: team
repositories: pick.repositories
restart: pick
follow_up: docs
steps:
  pick:
    agent:
      read_only: true
      results:
        repositories: {repositories: Where to work}
        reason: Why there
    next: plan
  plan:
    agent:
      for_each: repositories
      actions: [record, ask]
      results: {steps: What to do}
    next: sure
  sure:
    approval: {question: Go on with it}
    next: {approved: build, rejected: end}
  build:
    agent: {harness: codex, for_each: plan.steps}
    next: lint
  lint:
    command: {run: make lint, read_only: true, for_each: [cmd/API, 3.10]}
    next: docs
  docs:
    agent: {only: docs/API}
    next: check
  check:
    review:
      instructions: Be thorough.
      model: fast
      effort: low
      for_each:
        Security: Look for injection.
        style:
actions:
  record: allow
  sentry.resolve_issue: approval
  ask: allow
  comment: approval
`

func TestParseReadsHowAgentsWorkTogether(t *testing.T) {
	t.Parallel()
	b := parse(t, team)
	assert.Equal(t, "pick", b.Restart)
	assert.Equal(t, blueprint.Reference{Step: "pick", Result: "repositories"}, b.Repositories)
	assert.Equal(t, map[string]blueprint.Permission{
		"ask": blueprint.Allow, "record": blueprint.Allow, "comment": blueprint.NeedsApproval, "sentry.resolve_issue": blueprint.NeedsApproval,
	}, b.Actions)

	pick := b.Step("pick")
	assert.True(t, pick.ReadOnly)
	assert.Equal(t, blueprint.Result{Name: "repositories", Description: "Where to work", List: true, Repositories: true}, pick.Agent.Results[0])
	assert.Equal(t, []string{"ask", "comment", "record", "sentry.resolve_issue"}, pick.Agent.Actions)
	assert.Equal(t, []string{"ask", "record"}, b.Step("plan").Agent.Actions)
	assert.Empty(t, b.Step("build").Agent.Actions)

	assert.Equal(t, &blueprint.ForEach{Repositories: true}, b.Step("plan").ForEach)
	assert.False(t, b.Step("plan").ReadOnly)
	assert.Equal(t, &blueprint.ForEach{From: blueprint.Reference{Step: "plan", Result: "steps"}}, b.Step("build").ForEach)
	assert.Equal(t, []blueprint.Item{{Name: "cmd/API"}, {Name: "3.10"}}, b.Step("lint").ForEach.Items)
	assert.True(t, b.Step("lint").ReadOnly)
	assert.Equal(t, "docs/API", b.Step("docs").Agent.Only)
	assert.Equal(t, &blueprint.Approval{Question: "Go on with it"}, b.Step("sure").Approval)

	check := b.Step("check")
	assert.True(t, check.ReadOnly)
	assert.Equal(t, []blueprint.Item{{Name: "Security", Instructions: "Look for injection."}, {Name: "style"}}, check.ForEach.Items)
	assert.Equal(t, &blueprint.Agent{
		Review: true, Instructions: "Be thorough.", Model: "fast", Effort: "low",
		Outcomes: []blueprint.Outcome{blueprint.Approved, blueprint.Changes},
	}, check.Agent)
}

func TestOtherWaysToWriteATeam(t *testing.T) {
	t.Parallel()
	for name, replacer := range map[string]*strings.Replacer{
		"at the step's level": strings.NewReplacer(
			"    agent:\n      read_only: true\n", "    read_only: true\n    agent:\n",
			", for_each: plan.steps}", "}\n    for_each: plan.steps",
			"      for_each:\n", "    for_each:\n"),
		"letter case": strings.NewReplacer("pick.repositories", "Pick.Repositories", "for_each: repositories", "For_Each: Repositories",
			"[record, ask]", "[Ask, RECORD]", "ask: allow", "Ask: Allow", "plan.steps", "Plan.Steps"),
		"a final slash":  strings.NewReplacer("docs/API", "./docs/API/"),
		"a Windows path": strings.NewReplacer("docs/API", `docs\API`),
	} {
		assert.Equal(t, parse(t, team), parse(t, replacer.Replace(team)), name)
	}
}

func TestAReviewAndAnApprovalNeedNoKeys(t *testing.T) {
	t.Parallel()
	b := parse(t, "name: x\nactions: {ask: allow}\nfollow_up: b\nsteps:\n  a: {review: {}, next: b}\n  b: {approval: }\n")
	assert.Equal(t, "b", b.Restart)
	assert.Contains(t, b.Step("a").Agent.Instructions, "Review the whole change")
	assert.Empty(t, b.Step("a").Agent.Actions)
	for step, other := range map[string]blueprint.Outcome{"a": blueprint.Changes, "b": blueprint.Rejected} {
		assert.True(t, b.Step(step).Succeeded(blueprint.Approved))
		_, goesOn := b.Step(step).Next(other)
		assert.False(t, goesOn, other)
	}
}

func TestLaterRunsHaveTheirOwnWaysIn(t *testing.T) {
	t.Parallel()
	b := parse(t, `name: x
restart: again
follow_up: more
steps:
  first: {agent: {results: {parts: {list: Parts}}}}
  again: {agent: }
  more: {agent: {for_each: first.parts}}
`)
	assert.Equal(t, "again", b.Restart)
	assert.Equal(t, "first", b.Step("more").ForEach.From.Step)
}

func TestEachMistakeInATeamNamesItsLine(t *testing.T) {
	t.Parallel()
	assertMistakes(t, team, []mistake{
		{"unknown action", "comment:", "coment:", 43, `no action "coment"; did you mean "comment"?`},
		{"tool with no server", "sentry.resolve_issue", "resolve_issue", 41, "use one of: ask, record, comment, tools, SERVER.TOOL"},
		{"misspelt action that is offered", "record:", "records:", 40, `did you mean "record"?`},
		{"misspelt actions", "\nactions:", "\naction:", 39, `did you mean "actions"?`},
		{"bad permission", "comment: approval", "comment: deny", 43, "allow or approval"},
		{"approval to ask", "ask: allow", "ask: approval", 42, `write "ask: allow"`},
		{"approval to record", "record: allow", "record: approval", 40, `write "record: allow"`},
		{"many actions", "  ask: allow\n", repeat(100, "  s.t%d_%d: allow\n"), 39, "may have 100"},
		{"undeclared action", "  ask: allow\n", "", 16, `has no action "ask"; add it to the top-level`},
		{"duplicate action", "[record, ask]", "[ask, Ask]", 16, `duplicate action "ask"`},
		{"actions not a list", "[record, ask]", "{ask: allow}", 16, "a list of the Blueprint's actions"},
		{"actions for a harness", "codex,", "codex, actions: [ask],", 23, "a harness cannot be offered actions"},

		{"dangling restart", "restart: pick", "restart: pik", 3, `did you mean "pick"?`},
		{"repositories listed", "pick.repositories", "[api]", 2, "must be STEP.RESULT"},
		{"repositories from no step", "pick.repositories", "pik.repositories", 2, `no step "pik"`},
		{"repositories from a text", "pick.repositories", "pick.reason", 2, "does not hold repositories"},
		{"repositories from a list", "{repositories:", "{list:", 2, "does not hold repositories"},
		{"repositories from many agents", "read_only: true", "for_each: [a]", 2, `takes no "for_each"`},
		{"misspelt kind of result", "{repositories:", "{repository:", 10, `did you mean "repositories"?`},
		{"two kinds of result", "Where to work}", "Where, list: What}", 10, "not both"},

		{"items from a word", "plan.steps", "repos", 23, "must be repositories, STEP.RESULT, a list"},
		{"items from nothing", "for_each: repositories", "for_each:", 15, "but is empty"},
		{"items from no result", "plan.steps", "plan.step", 23, `no result "step"; did you mean "steps"?`},
		{"items from an approval", "plan.steps", "sure.steps", 23, "has no results"},
		{"items from a text", "plan.steps", "pick.reason", 23, "is a text, not a list"},
		{"items from itself", "for_each: repositories", "for_each: plan.steps", 15, "never runs before"},
		{"no items", "[cmd/API, 3.10]", "[]", 26, "from 1 to 100"},
		{"many items", "3.10", repeat(100, "i%d%d, "), 26, "there are 101 items"},
		{"duplicate item", "3.10", "cmd/API", 26, `duplicate item "cmd/API"`},
		{"duplicate item in a map", "style:", "Security:", 38, `duplicate key "Security"`},
		{"blank item", "3.10", `" "`, 26, "one line of 1 to 1024 bytes"},
		{"nested item", "3.10", "{a: b}", 26, `"item" must be text`},

		{"both levels", "    next: plan", "    read_only: true\n    next: plan", 12, "already on line 8"},
		{"read-only gate", "for_each: [cmd/API, 3.10]", "gate: true", 26, `takes no "read_only"`},
		{"gate for each", "read_only: true, for", "gate: true, for", 26, `takes no "for_each"`},
		{"setup for each", "run: make lint, read_only: true", "workspace: setup", 26, `takes no "for_each"`},
		{"approval for each", "    next: {approved", "    for_each: [a]\n    next: {approved", 21, "is for an agent, a review or a command"},
		{"review that writes", "effort: low", "read_only: false", 35, "always read-only"},
		{"review with outcomes", "effort: low", "outcomes: [a]", 35, `unknown key "outcomes"`},
		{"approval that fails", "rejected:", "failed:", 21, "use one of: approved, rejected"},
		{"unknown approval key", "question", "questions", 20, `did you mean "question"?`},
		{"long question", "Go on with it", strings.Repeat("x", 5000), 20, "longer than 4 KiB"},

		{"read_only and only", "docs/API}", "docs, read_only: true}", 29, "not both"},
		{"folder above", "docs/API", "docs/../..", 29, "one folder inside the repository"},
		{"absolute folder", "docs/API", "/docs", 29, "one folder inside the repository"},
		{"whole repository", "docs/API", ".", 29, "one folder inside the repository"},
		{"wildcard", "docs/API", "docs/*.md", 29, "no wildcard"},
		{"several folders", "docs/API", "[a, b]", 29, "must be text"},
	})
}

func TestItemsCannotComeFromALaterStep(t *testing.T) {
	t.Parallel()
	found := problems(t, "name: x\nsteps:\n  a: {agent: {for_each: b.parts}, next: b}\n  b: {agent: {results: {parts: {list: Parts}}}}\n")
	require.Len(t, found, 1)
	assert.Equal(t, `line 3: step "b" never runs before "a", so there would be no items; take them from an earlier step`, found.Error())
}

func TestOverride(t *testing.T) {
	t.Parallel()
	b := parse(t, team)
	b.Override("check", "", "max")
	b.Override("pick", "local/qwen", "")
	b.Override("lint", "fast", "low")
	b.Override("missing", "fast", "low")
	assert.Equal(t, parse(t, strings.NewReplacer("effort: low", "effort: max", "read_only: true\n", "read_only: true\n      model: local/qwen\n").Replace(team)), b)
}
