package blueprint

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// modes reads a step's read_only and for_each, once its kind is known.
func (p *parser) modes(step *Step, fields []field) {
	seen := map[string]int{}
	for _, f := range fields {
		key := yamlfile.Quote(f.Key)
		switch {
		case seen[f.Key] != 0:
			p.Fail(f.Line, "duplicate key %s; it is already on line %d", key, seen[f.Key])
		case step.Agent == nil && step.Command == nil:
			p.Fail(f.Line, "%s is for an agent, a review or a command; remove it", key)
		case step.Command != nil && step.Command.Gate:
			p.Fail(f.Line, "a gate runs once, in a sandbox of its own, so it takes no %s; remove it", key)
		case step.Command != nil && step.Command.Workspace == WorkspaceSetup:
			p.Fail(f.Line, `"workspace: setup" makes the Project's one snapshot, so it takes no %s; remove it`, key)
		case f.Key == "for_each":
			step.ForEach, p.forEachLines[step.Name] = p.forEach(f), f.Line
		case step.Agent != nil && step.Agent.Review:
			p.Fail(f.Line, "a review is always read-only; remove %s", key)
		default:
			if step.ReadOnly = p.boolean(f); step.ReadOnly && step.Agent != nil && step.Agent.Only != "" {
				p.Fail(f.Line, `an agent has "read_only" or "only", not both`)
			}
		}
		seen[f.Key] = f.Line
	}
}

func (p *parser) forEach(f field) *ForEach {
	switch {
	case f.Value.Kind != yaml.ScalarNode:
		return &ForEach{Items: p.items(f)}
	case word(f) == "repositories":
		return &ForEach{Repositories: true}
	}
	return &ForEach{From: p.reference(f, "repositories, STEP.RESULT, a list, or a map from items to their instructions")}
}

// items keeps each item's letter case, as it may be a path.
func (p *parser) items(parent field) []Item {
	listed, n := parent.Value.Kind == yaml.SequenceNode, len(parent.Value.Content)
	if !listed {
		n /= 2
	}
	if n == 0 || n > MaxItems {
		p.Fail(parent.Line, "there are %d items; list from 1 to %d", n, MaxItems)
		return nil
	}
	fields := parent.Items("item")
	if !listed {
		fields = p.ExactFields(parent)
	}
	var items []Item
	for _, f := range fields {
		before := p.Failures()
		item := Item{Name: strings.TrimSpace(f.Key), Instructions: strings.TrimSpace(p.Text(f))}
		if listed {
			item = Item{Name: item.Instructions}
		}
		switch {
		case p.Failures() > before:
		case item.Name == "" || len(item.Name) > maxItem || strings.ContainsAny(item.Name, "\r\n\x00"):
			p.Fail(f.Line, "an item must be one line of 1 to %d bytes; to say more about each, write a map from items to their instructions", maxItem)
		case slices.ContainsFunc(items, func(other Item) bool { return other.Name == item.Name }):
			p.Fail(f.Line, "duplicate item %s", yamlfile.Quote(item.Name))
		}
		items = append(items, item)
	}
	return items
}
