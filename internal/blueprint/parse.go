package blueprint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Parse reads and checks a Blueprint. Its error is always [Problems].
func Parse(source []byte) (*Blueprint, error) {
	p := &parser{stepLines: map[string]int{}, links: map[string][]link{}, unclear: map[string]bool{}}
	var blueprint *Blueprint
	if root := p.document(source); root != nil {
		blueprint = p.blueprint(field{"Blueprint", root.Line, root})
	}
	if len(p.problems) == 0 {
		return blueprint, nil
	}
	slices.SortStableFunc(p.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return nil, p.problems
}

// parser collects problems and carries on, so that one check shows them all.
type parser struct {
	lines     []string
	problems  Problems
	stepLines map[string]int
	// links holds each step's edges as they were written.
	links map[string][]link
	// unclear holds the steps with an unknown key, which may have been meant as max_visits.
	unclear map[string]bool
	// lostLinks means that a problem may have hidden an edge, so a step may only seem unreachable.
	lostLinks bool
}

func (p *parser) fail(line int, format string, args ...any) {
	p.problems = append(p.problems, Problem{line, fmt.Sprintf(format, args...)})
}

func (p *parser) blueprint(root field) *Blueprint {
	b := &Blueprint{}
	var start, followUp *field
	named, hasSteps := false, false
	// A key that is missing beside one that is not understood is most likely the same mistake.
	understood := root.value.Kind == yaml.MappingNode
	for _, f := range p.fields(root) {
		switch f.key {
		case "name":
			b.Name, named = p.name(f), true
		case "description":
			b.Description = strings.TrimSpace(p.text(f))
		case "start":
			start = &f
		case "follow_up":
			followUp = &f
		case "steps":
			b.Steps, hasSteps = p.steps(f), !isEmpty(f.value)
		default:
			p.unknown(f, []string{"name", "description", "start", "follow_up", "steps"}, "actions")
			understood, p.lostLinks = false, true
		}
	}
	if understood && !named {
		p.fail(root.line, `the Blueprint has no name; add one, such as "name: fix-bug"`)
	}
	if understood && !hasSteps {
		p.fail(root.line, `the Blueprint has no steps; add at least one under "steps:"`)
	}
	if len(b.Steps) == 0 {
		return nil
	}
	b.Start = p.entry(b, start, b.Steps[0].Name)
	b.FollowUp = p.entry(b, followUp, b.Start)
	p.checkGraph(b)
	return b
}

func (p *parser) steps(f field) []*Step {
	fields := p.fields(f)
	if len(fields) > maxSteps {
		p.fail(f.line, "there are %d steps; a Blueprint may have %d", len(fields), maxSteps)
		return nil
	}
	steps := make([]*Step, len(fields))
	for i, f := range fields {
		steps[i] = p.step(f)
	}
	return steps
}

// entry returns the step that start or follow_up names.
func (p *parser) entry(b *Blueprint, f *field, fallback string) string {
	if f == nil {
		return fallback
	}
	name := p.name(*f)
	if b.Step(name) == nil {
		p.noSuchStep(f.line, name, stepNames(b))
	}
	return name
}
