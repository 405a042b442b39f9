package blueprint

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// Problems is everything wrong with a Blueprint, in line order.
type Problems = yamlfile.Problems //nolint:errname // It keeps the name that it stands for.

var format = yamlfile.Format{Name: "Blueprint", IfEmpty: "a Blueprint needs a name and steps", MaxSize: MaxSize, MaxNodes: maxNodes}

// Parse reads and checks a Blueprint. Its error is always [Problems].
func Parse(source []byte) (*Blueprint, error) {
	p := &parser{stepLines: map[string]int{}, links: map[string][]link{}, unclear: map[string]bool{}}
	var blueprint *Blueprint
	if root, ok := p.Open(source, format); ok {
		blueprint = p.blueprint(root)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return blueprint, nil
}

type field = yamlfile.Field

type parser struct {
	yamlfile.Reader
	stepLines map[string]int
	// links holds each step's edges as they were written.
	links map[string][]link
	// unclear holds the steps with an unknown key, which may have been meant as max_visits.
	unclear map[string]bool
	// lostLinks means that a problem may have hidden an edge, so a step may only seem unreachable.
	lostLinks bool
}

func (p *parser) blueprint(root field) *Blueprint {
	b := &Blueprint{}
	var start, followUp *field
	named, hasSteps := false, false
	// A key that is missing beside one that is not understood is most likely the same mistake.
	understood := root.Value.Kind == yaml.MappingNode
	for _, f := range p.Fields(root) {
		switch f.Key {
		case "name":
			b.Name, named = p.name(f), true
		case "description":
			b.Description = strings.TrimSpace(p.Text(f))
		case "start":
			start = &f
		case "follow_up":
			followUp = &f
		case "steps":
			b.Steps, hasSteps = p.steps(f), !isEmpty(f)
		default:
			p.Unknown(f, []string{"name", "description", "start", "follow_up", "steps"}, "actions")
			understood, p.lostLinks = false, true
		}
	}
	if understood && !named {
		p.Fail(root.Line, `the Blueprint has no name; add one, such as "name: fix-bug"`)
	}
	if understood && !hasSteps {
		p.Fail(root.Line, `the Blueprint has no steps; add at least one under "steps:"`)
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
	fields := p.Fields(f)
	if len(fields) > maxSteps {
		p.Fail(f.Line, "there are %d steps; a Blueprint may have %d", len(fields), maxSteps)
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
		p.noSuchStep(f.Line, name, stepNames(b))
	}
	return name
}

func isEmpty(f field) bool {
	return f.IsNull() || f.Value.Kind == yaml.MappingNode && len(f.Value.Content) == 0
}
