package blueprint

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// agent also reports whether edges can be checked against the outcomes that it read.
func (p *parser) agent(parent field) (agent *Agent, outcomesKnown bool) {
	agent, outcomesKnown = &Agent{Model: StrongModel}, true
	for _, f := range p.Fields(parent) {
		switch f.Key {
		case "instructions":
			agent.Instructions = strings.TrimSpace(p.Text(f))
		case "model":
			agent.Model = p.model(f)
		case "effort":
			agent.Effort = p.keyword(f, "low", "medium", "high", "xhigh", "max")
		case "harness":
			agent.Harness = p.keyword(f, ClaudeCode, Codex)
		case "outcomes":
			agent.Outcomes = p.outcomes(f)
			outcomesKnown = len(agent.Outcomes) > 0
		case "results":
			agent.Results = p.results(f)
		default:
			p.Unknown(f, []string{"instructions", "model", "effort", "harness", "outcomes", "results"},
				"for_each", "read_only", "actions")
		}
	}
	if len(agent.Outcomes) == 0 {
		agent.Outcomes = []Outcome{Done}
	}
	return agent, outcomesKnown
}

var modelPattern = regexp.MustCompile(`^([\w.-]{1,63})/([[:graph:]]{1,200})$`)

// model keeps the letter case of a model's id, which is its provider's to judge.
func (p *parser) model(f field) string {
	if word(f) == StrongModel || word(f) == FastModel {
		return word(f)
	}
	parts := modelPattern.FindStringSubmatch(strings.TrimSpace(f.Value.Value))
	if parts == nil {
		p.WrongType(f, "strong, fast or PROVIDER/MODEL")
		return ""
	}
	return strings.ToLower(parts[1]) + "/" + parts[2]
}

func (p *parser) outcomes(f field) []Outcome {
	items := f.Items("outcome")
	switch {
	case f.Value.Kind != yaml.SequenceNode:
		p.WrongType(f, "a list of names, such as [fixed, not_a_bug]")
		return nil
	case len(items) == 0 || len(items) > maxOutcomes:
		p.Fail(f.Line, "there are %d outcomes; list from 1 to %d", len(items), maxOutcomes)
		return nil
	}
	var outcomes []Outcome
	for i, item := range items {
		switch outcome := Outcome(p.name(item)); {
		case outcome == Failed && i == 0:
			p.Fail(item.Line, `the first outcome means success, so it cannot be "failed"`)
		case outcome == Exhausted:
			p.Fail(item.Line, `"exhausted" is the outcome of passing max_visits; choose another name`)
		case slices.Contains(outcomes, outcome):
			p.Fail(item.Line, "duplicate outcome %s", yamlfile.Quote(outcome))
		case outcome != Failed && outcome != "":
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes
}

func (p *parser) results(parent field) []Result {
	fields := p.Fields(parent)
	if len(fields) > maxResults {
		p.Fail(parent.Line, "there are %d results; a step may have %d", len(fields), maxResults)
		return nil
	}
	var results []Result
	for _, f := range fields {
		p.checkName(f.Line, f.Key)
		results = append(results, p.result(f))
	}
	return results
}

func (p *parser) result(parent field) Result {
	result := Result{Name: parent.Key}
	if parent.Value.Kind != yaml.MappingNode {
		result.Description = strings.TrimSpace(p.Text(parent))
		return result
	}
	for _, f := range p.Fields(parent) {
		if f.Key == "list" {
			result.List, result.Description = true, strings.TrimSpace(p.Text(f))
		} else {
			p.Unknown(f, []string{"list"})
		}
	}
	return result
}
