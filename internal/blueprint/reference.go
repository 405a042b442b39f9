package blueprint

import (
	"strings"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// reference reads STEP.RESULT. After a problem, it is the zero Reference.
func (p *parser) reference(f field, want string) Reference {
	step, result, _ := strings.Cut(word(f), ".")
	if !namePattern.MatchString(step) || !namePattern.MatchString(result) {
		p.WrongType(f, want)
		return Reference{}
	}
	return Reference{step, result}
}

// resolve returns what a Reference names, or a nil Step if there is nothing more to check.
func (p *parser) resolve(b *Blueprint, line int, to Reference) (*Step, Result) {
	step := b.Step(to.Step)
	switch {
	case to.Step == "" || p.flawed[to.Step]:
		return nil, Result{}
	case step == nil:
		p.Fail(line, "there is no step %s; %s", yamlfile.Quote(to.Step), yamlfile.Advise(to.Step, stepNames(b)))
		return nil, Result{}
	case step.Agent == nil || len(step.Agent.Results) == 0:
		p.Fail(line, `step %s has no results; name an agent step that declares them under "results"`, yamlfile.Quote(to.Step))
		return nil, Result{}
	}
	var names []string
	for _, result := range step.Agent.Results {
		if result.Name == to.Result {
			return step, result
		}
		names = append(names, result.Name)
	}
	p.Fail(line, "step %s has no result %s; %s", yamlfile.Quote(to.Step), yamlfile.Quote(to.Result), yamlfile.Advise(to.Result, names))
	return nil, Result{}
}

// checkForEach refuses a step whose items could never be there.
func (p *parser) checkForEach(b *Blueprint) {
	for _, step := range b.Steps {
		if step.ForEach == nil {
			continue
		}
		line, from := p.forEachLines[step.Name], step.ForEach.From
		switch source, result := p.resolve(b, line, from); {
		case source == nil:
		case !result.List && source.ForEach == nil:
			p.Fail(line, `%s is a text, not a list; declare it as "%s: {list: …}"`, yamlfile.Quote(from.String()), result.Name)
		case !p.lostLinks && !p.precedes(b, source.Name, step.Name):
			p.Fail(line, "step %s never runs before %s, so there would be no items; take them from an earlier step",
				yamlfile.Quote(source.Name), yamlfile.Quote(step.Name))
		}
	}
}

// precedes reports whether one step can run before another: in the same Run, or in a first Run,
// which never gets to the other.
func (p *parser) precedes(b *Blueprint, earlier, later string) bool {
	first := p.reach(b.Start)
	return earlier != later && p.reach(earlier)[later] || first[earlier] && !first[later]
}

// chooser reads the result that chooses a Session's repositories.
func (p *parser) chooser(b *Blueprint, f field) Reference {
	to := p.reference(f, "STEP.RESULT, such as orient.repositories")
	switch source, result := p.resolve(b, f.Line, to); {
	case source == nil:
	case !result.Repositories:
		p.Fail(f.Line, `%s does not hold repositories; declare it as "%s: {repositories: …}"`, yamlfile.Quote(to.String()), result.Name)
	case source.ForEach != nil:
		p.Fail(f.Line, `step %s chooses among all the repositories at once, so it takes no "for_each"`, yamlfile.Quote(source.Name))
	}
	return to
}
