package blueprint_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
)

const maxRandomSteps = 5

// randomSource wires up command steps at random, exhausted edges included.
func randomSource(r *rand.Rand) string {
	n := 1 + r.IntN(maxRandomSteps)
	var source strings.Builder
	fmt.Fprintf(&source, "name: random\nfollow_up: s%d\nsteps:\n", r.IntN(n))
	for i := range n {
		fmt.Fprintf(&source, "  s%d:\n    command: {run: make}\n", i)
		outcomes := []string{"passed", "failed"}
		if r.IntN(3) > 0 {
			fmt.Fprintf(&source, "    max_visits: %d\n", 1+r.IntN(2))
			outcomes = append(outcomes, "exhausted")
		}
		var edges []string
		for _, outcome := range outcomes {
			if r.IntN(4) > 0 {
				edges = append(edges, fmt.Sprintf("%s: s%d", outcome, r.IntN(n)))
			}
		}
		fmt.Fprintf(&source, "    next: {%s}\n", strings.Join(edges, ", "))
	}
	return source.String()
}

// position is all that decides the rest of a Run.
type position struct {
	step   string
	visits [maxRandomSteps]int
}

// alwaysEnds tries every sequence of outcomes. A Run can go on for ever only by coming back to a
// position that it has been in.
func alwaysEnds(b *blueprint.Blueprint, at position, ends map[position]bool) bool {
	if answer, seen := ends[at]; seen || at.step == blueprint.End {
		return answer || !seen
	}
	ends[at] = false
	step, next := b.Step(at.step), at
	outcomes := []blueprint.Outcome{blueprint.Passed, blueprint.Failed}
	if visits := &next.visits[at.step[1]-'0']; *visits < step.MaxVisits {
		*visits++
	} else if step.MaxVisits > 0 {
		outcomes = []blueprint.Outcome{blueprint.Exhausted}
	}
	for _, outcome := range outcomes {
		var ok bool
		if next.step, ok = step.Next(outcome); ok && !alwaysEnds(b, next, ends) {
			return false
		}
	}
	ends[at] = true
	return true
}

func TestEveryAcceptedBlueprintEnds(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 2))
	accepted, refused := 0, 0
	for range 5000 {
		source := randomSource(r)
		b, err := blueprint.Parse([]byte(source))
		if err != nil {
			refused += strings.Count(err.Error(), `"exhausted" edge`)
			continue
		}
		accepted++
		for _, entry := range []string{b.Start, b.FollowUp} {
			require.True(t, alwaysEnds(b, position{step: entry}, map[position]bool{}), source)
		}
	}
	assert.Greater(t, accepted, 300, "too few Blueprints were accepted to show anything")
	assert.Greater(t, refused, 300, "too few had a cycle of exhausted edges to show anything")
}

func TestAStepMayBeReachedFromFollowUpAlone(t *testing.T) {
	t.Parallel()
	b := parse(t, "name: x\nfollow_up: b\nsteps:\n  a: {agent: }\n  b: {agent: }\n")
	assert.Equal(t, "b", b.FollowUp)
}

func FuzzParse(f *testing.F) {
	f.Add(fixBug)
	f.Add(team)
	f.Add("name: &a x\nsteps: {*a : {agent: {outcomes: [*a]}, next: {*a : end}}}")
	f.Fuzz(func(t *testing.T, source string) {
		b, err := blueprint.Parse([]byte(source))
		if err == nil {
			require.NotNil(t, b.Step(b.Start))
			return
		}
		for _, problem := range problems(t, source) {
			require.Positive(t, problem.Line)
			require.NotContains(t, problem.Message, "\n")
		}
	})
}
