package blueprint_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/devboxes/devboxes/internal/blueprint"
)

const fixBug = `name: fix-bug
description: Reproduce, fix, and publish only when the tests pass.
start: triage
follow_up: fix
steps:
  fix:
    agent:
      instructions: Reproduce the bug with a failing test, then fix it.
      model: local/Qwen/Qwen3-Coder
      effort: high
      results:
        cause: Why the bug happened
        files: {list: The files at fault}
    next: lint
  triage:
    agent:
      model: fast
      outcomes: [real, not_a_bug, failed]
    next: {real: fix, not_a_bug: end}
  lint:
    command:
      run: |
        make lint
        make vet
    next: test
  test:
    command: {workspace: test, gate: true, timeout: 15m}
    max_visits: 3
    next: {passed: publish, failed: fix}
  publish:
    publish: {draft: false}
`

func parse(t *testing.T, source string) *blueprint.Blueprint {
	t.Helper()
	b, err := blueprint.Parse([]byte(source))
	require.NoError(t, err)
	return b
}

func TestParseReadsEveryKey(t *testing.T) {
	t.Parallel()
	b := parse(t, fixBug)

	assert.Equal(t, "fix-bug", b.Name)
	assert.Equal(t, "Reproduce, fix, and publish only when the tests pass.", b.Description)
	assert.Equal(t, "triage", b.Start)
	assert.Equal(t, "fix", b.FollowUp)
	assert.Equal(t, &blueprint.Agent{
		Instructions: "Reproduce the bug with a failing test, then fix it.",
		Model:        "local/Qwen/Qwen3-Coder",
		Effort:       "high",
		Outcomes:     []blueprint.Outcome{blueprint.Done},
		Results: []blueprint.Result{
			{Name: "cause", Description: "Why the bug happened"},
			{Name: "files", Description: "The files at fault", List: true},
		},
	}, b.Step("fix").Agent)
	assert.Equal(t, &blueprint.Agent{Model: "fast", Outcomes: []blueprint.Outcome{"real", "not_a_bug"}}, b.Step("triage").Agent)
	assert.Equal(t, &blueprint.Command{Run: "make lint\nmake vet\n", Timeout: 30 * time.Minute}, b.Step("lint").Command)
	assert.Equal(t, &blueprint.Command{Workspace: "test", Gate: true, Timeout: 15 * time.Minute}, b.Step("test").Command)
	assert.Equal(t, 3, b.Step("test").MaxVisits)
	assert.Equal(t, &blueprint.Publish{Draft: false}, b.Step("publish").Publish)
	assert.Nil(t, b.Step("missing"))
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	for _, empty := range []string{"", " {}"} {
		b := parse(t, "name: x\nsteps:\n  a:\n    agent:"+empty+"\n    next: b\n  b:\n    publish:"+empty+"\n")
		assert.Equal(t, "a", b.Start)
		assert.Equal(t, "a", b.FollowUp)
		assert.Equal(t, &blueprint.Agent{Model: "strong", Outcomes: []blueprint.Outcome{"done"}}, b.Step("a").Agent)
		assert.True(t, b.Step("b").Publish.Draft)
	}
}

func TestNext(t *testing.T) {
	t.Parallel()
	b := parse(t, fixBug+"    next: notify\n  notify:\n    command: {run: true}\n")
	for _, c := range []struct {
		step      string
		outcome   blueprint.Outcome
		succeeded bool
		target    string
	}{
		{"triage", "real", true, "fix"},
		{"triage", "not_a_bug", false, blueprint.End},
		{"triage", blueprint.Done, false, ""},
		{"fix", blueprint.Done, true, "lint"},
		{"fix", blueprint.Failed, false, ""},
		{"test", blueprint.Passed, true, "publish"},
		{"test", blueprint.Failed, false, "fix"},
		{"test", blueprint.Exhausted, false, ""},
		{"publish", blueprint.Published, true, "notify"},
		{"publish", blueprint.Unchanged, true, "notify"},
		{"notify", blueprint.Passed, true, blueprint.End},
	} {
		target, ok := b.Step(c.step).Next(c.outcome)
		assert.Equal(t, c.target, target, "%s %s", c.step, c.outcome)
		assert.Equal(t, c.target != "", ok, "%s %s", c.step, c.outcome)
		assert.Equal(t, c.succeeded, b.Step(c.step).Succeeded(c.outcome), "%s %s", c.step, c.outcome)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	crlf := strings.ReplaceAll(fixBug, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		return text
	}
	for name, source := range map[string]string{
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(fixBug, "\n", "\r"),
		"BOM":              "\uFEFF" + crlf,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"blank lines":      "\n\n" + strings.ReplaceAll(fixBug, "\n    next", "\n\n  \n    next") + "\n\n",
		"document markers": "---\n" + fixBug + "---\n",
		"no last newline":  strings.TrimSpace(fixBug),
		"tab after colon":  strings.ReplaceAll(fixBug, ": ", ":\t"),
		"other spellings":  strings.NewReplacer("true", "yes", "false", `"No"`, "15m", "0h 15m").Replace(fixBug),
		"letter case": strings.NewReplacer(
			"name: fix-bug", "Name: Fix-Bug", "steps", "STEPS", "agent", "Agent", "fast", "Fast", "local", "Local",
			"high", "HIGH", "end}", "End}", "passed", "Passed", "  lint:", "  Lint:", "next: test", "Next: Test",
			"workspace: test", "workspace: Test", "true", "TRUE", "15m", "15M", "[real", "[Real", "cause:", "Cause:",
		).Replace(fixBug),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, parse(t, fixBug), parse(t, source))
		})
	}
}

func TestAliases(t *testing.T) {
	t.Parallel()
	b := parse(t, "name: x\nsteps:\n  a: {command: &check {run: make}, next: b}\n  b: {command: *check}\n")
	assert.Equal(t, "make", b.Step("b").Command.Run)
}

func TestTheReferenceShowsAValidBlueprint(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/blueprints.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	assert.Equal(t, "fix-bug", parse(t, example).Name)
}
