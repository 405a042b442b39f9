package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/blueprint"
)

// A result past these limits is sent back, not cut, since programs may use it.
const (
	maxValue     = 32 << 10
	maxListItems = 500
)

func resultsSchema(brief Brief) schema {
	results := object(map[string]schema{})
	for _, result := range brief.Results {
		value := text(result.Description)
		if result.List {
			value.Type, value.Items = "array", &schema{Type: "string"}
			if result.Repositories {
				value.Items.Enum = brief.repositoryNames()
			}
		}
		results.Properties[result.Name] = value
		results.Required = append(results.Required, result.Name)
	}
	return results
}

func (l *loop) parseResults(results map[string]json.RawMessage, outcome blueprint.Outcome) (values []Value, problems []string) {
	given := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		given[strings.ToLower(name)] = results[name]
	}
	for _, declared := range l.brief.Results {
		value, err := l.parseValue(declared, given[declared.Name])
		if err == nil && declared.Name == l.brief.Choice && len(value.List) == 0 && outcome == l.brief.Outcomes[0] {
			err = errors.New("must name at least one repository")
		}
		if err == nil {
			values = append(values, value)
		} else {
			problems = append(problems, fmt.Sprintf("results.%s %v", declared.Name, err))
		}
	}
	return values, problems
}

func (l *loop) parseValue(declared blueprint.Result, raw json.RawMessage) (Value, error) {
	value := Value{Name: declared.Name}
	switch {
	case raw == nil || string(raw) == "null":
		return Value{}, errors.New("is missing")
	case len(raw) > maxValue:
		return Value{}, fmt.Errorf("is over %d KiB", maxValue>>10)
	case !declared.List && json.Unmarshal(raw, &value.Text) != nil:
		return Value{}, errors.New("must be a string")
	case declared.List && json.Unmarshal(raw, &value.List) != nil:
		return Value{}, errors.New("must be an array of strings")
	case len(value.List) > maxListItems:
		return Value{}, fmt.Errorf("has over %d items", maxListItems)
	case declared.Repositories:
		return l.parseRepositories(value)
	}
	value.Text = l.clean(value.Text)
	for i, item := range value.List {
		value.List[i] = l.clean(item)
	}
	return value, nil
}

// parseRepositories spells each name as the Brief does, once.
func (l *loop) parseRepositories(given Value) (Value, error) {
	value, names := Value{Name: given.Name, List: []string{}}, l.brief.repositoryNames()
	for _, name := range given.List {
		i := l.brief.repository(name)
		if i < 0 {
			return Value{}, fmt.Errorf("holds %q, which is not among the repositories (%s)",
				oneLine(l.clean(name), maxDetail), strings.Join(names, ", "))
		}
		if !slices.Contains(value.List, names[i]) {
			value.List = append(value.List, names[i])
		}
	}
	return value, nil
}
