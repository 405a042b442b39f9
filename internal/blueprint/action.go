package blueprint

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

var builtinActions = []string{Ask, Record, Comment, Tools}

// permissions reads the Blueprint's actions.
func (p *parser) permissions(parent field) map[string]Permission {
	before := p.Failures()
	fields := p.Fields(parent)
	if len(fields) > maxActions {
		p.Fail(parent.Line, "there are %d actions; a Blueprint may have %d", len(fields), maxActions)
		fields = nil
	}
	actions := map[string]Permission{}
	for _, f := range fields {
		actions[f.Key] = Permission(p.keyword(f, string(Allow), string(NeedsApproval)))
		switch {
		case !slices.Contains(builtinActions, f.Key) && !toolPattern.MatchString(f.Key):
			p.Fail(f.Line, "there is no action %s; %s", yamlfile.Quote(f.Key),
				yamlfile.Advise(f.Key, slices.Concat(builtinActions, []string{"SERVER.TOOL"})))
		case (f.Key == Ask || f.Key == Record) && actions[f.Key] == NeedsApproval:
			p.Fail(f.Line, `%s changes nothing outside devboxes, so there is nothing to approve; write "%s: allow"`, yamlfile.Quote(f.Key), f.Key)
		}
	}
	p.lostActions = p.lostActions || p.Failures() > before
	return actions
}

// offered reads a step's choice among the Blueprint's actions.
func (p *parser) offered(f field) []string {
	if f.Value.Kind != yaml.SequenceNode {
		p.WrongType(f, "a list of the Blueprint's actions, such as [ask], or [] for none")
		return nil
	}
	names := map[string]bool{}
	for _, item := range f.Items("action") {
		name := word(item)
		_, declared := p.actions[name]
		switch {
		case name == "":
			p.WrongType(item, "a name")
		case names[name]:
			p.Fail(item.Line, "duplicate action %s", yamlfile.Quote(name))
		case !declared && !p.lostActions:
			p.Fail(item.Line, `the Blueprint has no action %s; add it to the top-level "actions", or remove it here`, yamlfile.Quote(name))
		}
		names[name] = true
	}
	return slices.Sorted(maps.Keys(names))
}
