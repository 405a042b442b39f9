package blueprint

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (p *parser) step(parent field) *Step {
	step := &Step{Name: parent.key, edges: map[Outcome]string{}}
	p.stepLines[step.Name] = parent.line
	p.checkName(parent.line, step.Name)
	if step.Name == End {
		p.fail(parent.line, `a step cannot be named "end", which ends the Run; rename it`)
	}

	var kinds []string
	var next *field
	outcomesKnown := true
	for _, f := range p.fields(parent) {
		switch f.key {
		case "agent":
			step.Agent, outcomesKnown = p.agent(f)
			kinds = append(kinds, f.key)
		case "command":
			step.Command, kinds = p.command(f), append(kinds, f.key)
		case "publish":
			step.Publish, kinds = p.publish(f), append(kinds, f.key)
		case "max_visits":
			step.MaxVisits = p.count(f, maxVisits)
		case "next":
			next = &f
		default:
			p.unknown(f, []string{"agent", "command", "publish", "max_visits", "next"}, "review", "approval", "for_each")
			p.unclear[step.Name], p.lostLinks = true, true
		}
	}
	switch {
	case len(kinds) > 1:
		p.fail(parent.line, "step %s has %s; give each a step of its own", quote(step.Name), strings.Join(kinds, " and "))
	case len(kinds) == 0 && !p.unclear[step.Name]:
		p.fail(parent.line, "step %s does nothing; give it one of: agent, command, publish", quote(step.Name))
	}
	if next != nil {
		p.next(step, *next, len(kinds) == 1 && outcomesKnown)
	}
	return step
}

// next reads a step's edges.
func (p *parser) next(step *Step, f field, outcomesKnown bool) {
	connect := func(f field, outcomes ...Outcome) {
		target := p.name(f)
		for _, outcome := range outcomes {
			step.edges[outcome] = target
		}
		p.links[step.Name] = append(p.links[step.Name], link{outcomes[0], target, f.line})
	}
	if f.value.Kind != yaml.MappingNode {
		connect(f, step.successes()...)
		return
	}
	for _, f := range p.fields(f) {
		outcome := Outcome(f.key)
		switch {
		case !outcomesKnown || slices.Contains(step.outcomes(), outcome):
		case outcome == Exhausted:
			p.fail(f.line, `step %s is never "exhausted"; give it max_visits, or remove this edge`, quote(step.Name))
		default:
			p.fail(f.line, "step %s has no outcome %s; %s", quote(step.Name), quote(f.key), advise(f.key, step.outcomes()))
		}
		connect(f, outcome)
	}
}

func (p *parser) command(parent field) *Command {
	command := &Command{Timeout: DefaultTimeout}
	before := len(p.problems)
	for _, f := range p.fields(parent) {
		switch f.key {
		case "run":
			if command.Run = p.text(f); len(command.Run) > maxRun {
				p.fail(f.line, "the script is larger than %d KiB; move it into the repository", maxRun>>10)
			}
		case "workspace":
			command.Workspace = p.keyword(f, WorkspaceTest, WorkspaceSetup)
		case "gate":
			command.Gate = p.boolean(f)
		case "timeout":
			command.Timeout = p.timeout(f)
		default:
			p.unknown(f, []string{"run", "workspace", "gate", "timeout"}, "for_each", "read_only")
		}
	}
	switch {
	case command.Run != "" && command.Workspace != "":
		p.fail(parent.line, `a command has "run" or "workspace", not both`)
	case command.Gate && command.Workspace == WorkspaceSetup:
		p.fail(parent.line, `"workspace: setup" runs on the base commit, so it cannot be a gate`)
	case strings.TrimSpace(command.Run) == "" && command.Workspace == "" && len(p.problems) == before:
		p.fail(parent.line, `the command has nothing to run; add "run: SHELL TEXT" or "workspace: test"`)
	}
	return command
}

func (p *parser) publish(parent field) *Publish {
	publish := &Publish{Draft: true}
	for _, f := range p.fields(parent) {
		if f.key == "draft" {
			publish.Draft = p.boolean(f)
		} else {
			p.unknown(f, []string{"draft"})
		}
	}
	return publish
}
