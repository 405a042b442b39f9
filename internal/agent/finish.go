package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
)

// Report is how the model ended its step. Any of the three texts may be empty.
type Report struct {
	// Outcome is one of the Brief's, or blueprint.Failed.
	Outcome blueprint.Outcome
	// Results are in the Brief's order. All are there, unless the Outcome is blueprint.Failed.
	Results []Value
	// Title is one line, for the pull request.
	Title string
	// Summary is Markdown: the whole change on the branch, or the answer if nothing needed changing.
	Summary string
	// CommitMessage is for what the step left uncommitted.
	CommitMessage string
	// Findings are a Review's, the gravest first.
	Findings []Finding
	// Answers has one for each of the Brief's Owed, unless the Outcome is blueprint.Failed.
	Answers []Answer
}

// Finding is a problem in a change.
type Finding struct {
	// Repository is one of the Brief's, and Path is relative to it. Path and Line may be unset.
	Repository, Path string
	Line             int
	Severity         Severity
	Text             string
}

// Severity says how much a Finding matters. Any but Minor makes a Review's outcome blueprint.Changes.
type Severity int

// The severities.
const (
	Minor Severity = iota + 1
	Major
	Critical
)

// Answer is what the agent did about a Point.
type Answer struct {
	ID    string
	Fixed bool
	Text  string
}

// Value is a result of a step: a Text or a List, as its Blueprint declares.
type Value struct {
	Name string
	Text string
	List []string
}

// Limits in bytes. Prose is cut to size; a result, which programs may use, is sent back instead.
const (
	maxTitle         = 200
	maxSummary       = 32 << 10
	maxCommitMessage = 8 << 10
	maxValue         = 32 << 10
	maxListItems     = 500
)

func finishSchema(brief Brief) schema {
	input := object(map[string]schema{
		"outcome": {Type: "string", Enum: brief.outcomeNames()},
		"summary": text("Markdown, for a reviewer who has not seen this conversation. It becomes the pull request's " +
			"description, so cover the whole branch as it now stands, not only this step: what changed and why, " +
			"decisions and risks to weigh, and what you did and did not verify. Keep it as short as the change " +
			"allows, with no story of your attempts and no list of files. If nothing needed changing, it is your " +
			"answer to the person. If you failed, say what blocked you and what would help."),
		"title": text("The pull request's title, for the whole branch: under 70 characters, in the style of the repository's history."),
		"commit_message": text("For the changes that are not yet committed: a subject in the style of git log, " +
			"then a blank line and the reason, if it is not obvious."),
	}, "outcome", "summary")
	if len(brief.Results) == 0 {
		return input
	}
	results := object(map[string]schema{})
	for _, result := range brief.Results {
		value := text(result.Description)
		if result.List {
			value.Type, value.Items = "array", &schema{Type: "string"}
		}
		results.Properties[result.Name] = value
		results.Required = append(results.Required, result.Name)
	}
	input.Properties["results"] = results
	input.Required = append(input.Required, "results")
	return input
}

func (l *loop) finish(ctx context.Context, input string) (model.Result, error) {
	if l.report != nil {
		return failure("Ignored: the step has already finished."), nil
	}
	objection, err := l.takeReport(ctx, input)
	switch {
	case objection != nil:
		return failure("Not finished: %v. Call finish again.", objection), err
	case err != nil:
		return failure(skippedResult), err
	}
	return success("Finished."), nil
}

// takeReport ends the step with a report and its work, or objects to either. An error ends it without.
func (l *loop) takeReport(ctx context.Context, input string) (objection, err error) {
	report, objection := l.parseReport(input)
	if objection == nil {
		if objection, err = l.Collect(ctx); err != nil {
			return nil, err
		}
	}
	if objection == nil {
		l.report = &report
	} else if l.badFinishes++; l.badFinishes > maxBadFinishes {
		err = fmt.Errorf("%w: it could not finish properly: %s", ErrStuck, l.clean(objection.Error()))
	}
	return objection, err
}

func (l *loop) parseReport(input string) (Report, error) {
	var args struct {
		Outcome       string                     `json:"outcome"`
		Summary       string                     `json:"summary"`
		Title         string                     `json:"title"`
		CommitMessage string                     `json:"commit_message"`
		Results       map[string]json.RawMessage `json:"results"`
	}
	if err := decode(input, &args); err != nil {
		return Report{}, err
	}
	outcome := strings.ToLower(strings.TrimSpace(args.Outcome))
	if outcome == "" && len(l.brief.Outcomes) == 1 {
		outcome = string(l.brief.Outcomes[0])
	}
	if names := l.brief.outcomeNames(); !slices.Contains(names, outcome) {
		return Report{}, fmt.Errorf(`"outcome" must be one of: %s`, strings.Join(names, ", "))
	}
	report := Report{
		Outcome:       blueprint.Outcome(outcome),
		Title:         oneLine(l.clean(args.Title), maxTitle),
		Summary:       shorten(strings.TrimSpace(l.clean(args.Summary)), maxSummary),
		CommitMessage: shorten(strings.TrimSpace(l.clean(args.CommitMessage)), maxCommitMessage),
	}

	given := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(args.Results)) {
		given[strings.ToLower(name)] = args.Results[name]
	}
	var problems []string
	for _, declared := range l.brief.Results {
		if value, err := l.parseValue(declared, given[declared.Name]); err == nil {
			report.Results = append(report.Results, value)
		} else {
			problems = append(problems, fmt.Sprintf("results.%s %v", declared.Name, err))
		}
	}
	// Giving up honestly must never be harder than making something up.
	if len(problems) > 0 && report.Outcome != blueprint.Failed {
		return Report{}, errors.New(strings.Join(problems, "; "))
	}
	return report, nil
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
	}
	value.Text = l.clean(value.Text)
	for i, item := range value.List {
		value.List[i] = l.clean(item)
	}
	return value, nil
}
