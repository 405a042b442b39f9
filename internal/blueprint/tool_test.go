package blueprint_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/blueprint"
)

func TestWhatItTakesToCallAConnectedTool(t *testing.T) {
	t.Parallel()
	const allow, approval = blueprint.Allow, blueprint.NeedsApproval
	type listed = map[string]blueprint.Permission
	for _, c := range []struct {
		actions, step string
		project       listed
		want          blueprint.Permission
	}{
		{"a.drop: allow", "", nil, allow},
		{"A.*: approval", "", nil, approval},
		{"a.other: allow, b.*: allow", "", nil, ""},
		{"a.*: approval, a.drop: allow", "", nil, allow},
		{"a.*: allow, a.drop: approval", "actions: [a.*]", nil, approval},
		{"a.*: allow", "actions: []", nil, ""},
		{"ask: allow", "", listed{"a.*": allow}, ""},
		{"tools: allow", "", listed{"a.other": allow}, ""},
		{"tools: allow", "", listed{"a.*": approval, "a.drop": allow}, allow},
		{"tools: approval", "", listed{"a.*": allow}, approval},
		{"tools: allow, a.drop: allow", "", listed{"a.*": approval}, approval},
		{"a.drop: allow", "", listed{"a.*": approval}, approval},
		{"tools: allow, a.*: allow", "actions: [a.*]", listed{"a.drop": approval}, approval},
		{"tools: approval, a.drop: allow", "actions: [a.drop]", listed{"a.*": allow}, allow},
		{"ask: allow", "", listed{"a.*": approval}, ""},
		{"tools: allow, a.drop: approval", "actions: [tools]", listed{"a.*": allow}, approval},
	} {
		b := parse(t, fmt.Sprintf("name: x\nactions: {%s}\nsteps:\n  work: {agent: {%s}}\n", c.actions, c.step))
		assert.Equal(t, c.want, b.Permit(b.Steps[0].Agent, c.project, "a", "Drop"), "%+v", c)
	}
}

func TestWhichStepsNeedARepository(t *testing.T) {
	t.Parallel()
	for step, needs := range map[string]bool{
		"agent: {for_each: [a, b]}": false, "command: {run: date}": false, "approval: {}": false,
		"publish: {}": true, "review: {}": true, "command: {run: make, gate: true}": true, "command: {workspace: test}": true,
		"agent: {for_each: repositories}": true, "agent: {harness: codex}": true, "agent: {only: docs}": true,
		"agent: {results: {where: {repositories: Which}}}": true,
	} {
		assert.Equal(t, needs, parse(t, "name: x\nsteps:\n  work: {"+step+"}\n").NeedsRepository() != "", step)
	}
}
