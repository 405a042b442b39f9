package blueprint

import (
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// link is an edge with the line that it was written on.
type link struct {
	outcome Outcome
	target  string
	line    int
}

func (p *parser) checkGraph(b *Blueprint) {
	targets := append(stepNames(b), End)
	for _, step := range b.Steps {
		for _, l := range p.links[step.Name] {
			if !slices.Contains(targets, l.target) {
				p.noSuchStep(l.line, l.target, targets)
			}
		}
	}
	if !p.lostLinks {
		p.checkReachable(b)
	}
	p.checkCycles(b)
}

func stepNames(b *Blueprint) []string {
	names := make([]string, len(b.Steps))
	for i, step := range b.Steps {
		names[i] = step.Name
	}
	return names
}

func (p *parser) noSuchStep(line int, name string, choices []string) {
	p.lostLinks = true
	if name != "" { // A missing name has been reported already.
		p.Fail(line, "there is no step %s; %s", yamlfile.Quote(name), yamlfile.Advise(name, choices))
	}
}

// reach returns the given steps, and all that their edges lead to.
func (p *parser) reach(from ...string) map[string]bool {
	reached := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if !reached[name] {
			reached[name] = true
			for _, l := range p.links[name] {
				visit(l.target)
			}
		}
	}
	for _, name := range from {
		visit(name)
	}
	return reached
}

func (p *parser) checkReachable(b *Blueprint) {
	reached := p.reach(b.Start, b.FollowUp, b.Restart)
	for _, step := range b.Steps {
		if !reached[step.Name] {
			p.Fail(p.stepLines[step.Name], `step %s is unreachable; name it in another step's "next", or remove it`,
				yamlfile.Quote(step.Name))
		}
	}
}

// checkCycles refuses a Blueprint whose Runs might never end.
//
// A Run that goes on for ever uses up the visits of each limited step that it keeps entering, and
// from then on leaves that step by its exhausted edge alone. So it must circle in the graph where
// limited steps have only that edge, and if that graph has no cycle, every Run ends.
func (p *parser) checkCycles(b *Blueprint) {
	finished := map[*Step]bool{}
	var path []*Step
	var visit func(step *Step)
	visit = func(step *Step) {
		if step == nil || finished[step] || p.unclear[step.Name] {
			return
		}
		path = append(path, step)
		for _, l := range p.links[step.Name] {
			if (step.MaxVisits > 0) != (l.outcome == Exhausted) {
				continue
			}
			target := b.Step(l.target)
			if i := slices.Index(path, target); i >= 0 {
				p.unboundedCycle(l.line, path[i:])
			} else {
				visit(target)
			}
		}
		path, finished[step] = path[:len(path)-1], true
	}
	for _, step := range b.Steps {
		visit(step)
	}
}

func (p *parser) unboundedCycle(line int, cycle []*Step) {
	var route strings.Builder
	fix := "give one of its steps max_visits"
	for _, step := range cycle {
		route.WriteString(yamlfile.Quote(step.Name) + " -> ")
		if step.MaxVisits > 0 {
			fix = `lead the "exhausted" edge of ` + yamlfile.Quote(step.Name) + " out of it"
		}
	}
	p.Fail(line, "the cycle %s%s might never end; %s", route.String(), yamlfile.Quote(cycle[0].Name), fix)
}
