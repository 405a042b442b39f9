package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
)

var recordKinds = []string{"decision", "alternative", "mistake", "correction"}

// An actionTool is named for its action. Saved transcripts go on calling it, as they do any tool.
type actionTool struct {
	description string
	input       schema
	// argument holds the Action's Text, of at most limit characters.
	argument string
	limit    int
}

var actionTools = map[string]actionTool{
	blueprint.Ask: {
		"Put one question to the person who set the task. All work stops until they answer, which may take hours, " +
			"so ask only when a wrong guess would waste the work and neither the task nor the code settles it. " +
			"Otherwise choose, and say what you assumed. Never ask for a secret, or for leave to go on.",
		object(map[string]schema{"question": text("Markdown that stands on its own: the question, the options with " +
			"what each would mean, and the one that you recommend, so that a word can answer it.")}, "question"),
		"question", 4000,
	},
	blueprint.Record: {
		"Note something that the diff will not show, for the log and for later steps: a decision and its reason, an " +
			"alternative that you rejected, a mistake that cost you time, or a correction from a person or a reviewer. " +
			"It is not for progress reports. Call it in the same turn as your next piece of work.",
		object(map[string]schema{
			"kind": {Type: "string", Enum: recordKinds},
			"text": text("A sentence or two, for someone who has not seen this conversation."),
		}, "kind", "text"),
		"text", 2000,
	},
	blueprint.Comment: {
		"Post a comment on this task's pull requests. People are notified, so use it only for what they need to " +
			"know and your report will not tell them.",
		object(map[string]schema{"text": text("Markdown.")}, "text"),
		"text", 16_000,
	},
}

// offered keeps the actions that have a tool.
func offered(actions []string) []string {
	return slices.DeleteFunc(slices.Clone(actions), func(name string) bool {
		_, known := actionTools[name]
		return !known
	})
}

type actionArgs struct {
	Question string `json:"question"`
	Text     string `json:"text"`
	Kind     string `json:"kind"`
}

// action sends a text that is too long back, since its end may be what matters.
func (l *loop) action(ctx context.Context, name string, args actionArgs) (model.Result, error) {
	action, spec := Action{Name: name, Text: args.Text}, actionTools[name]
	switch name {
	case blueprint.Ask:
		action.Text = args.Question
	case blueprint.Record:
		if action.Kind = keyword(args.Kind); !slices.Contains(recordKinds, action.Kind) {
			return failure(`Not run: "kind" must be one of: %s.`, strings.Join(recordKinds, ", ")), nil
		}
	}
	action.Text = l.prompt(action.Text)
	if n := utf8.RuneCountInString(action.Text); n == 0 || n > spec.limit {
		return failure("Not run: %q must have from 1 to %d characters, and has %d.", spec.argument, spec.limit, n), nil
	}
	return l.act(ctx, action)
}

// act leaves the State pending if, and only if, it returns an error.
func (l *loop) act(ctx context.Context, action Action) (model.Result, error) {
	if action.Nth > 0 { // so that Act can save a State which resumes at this very call
		l.state.Pending = &Pending{Results: l.done, Action: action}
		l.boundary()
	}
	result, err := l.Act(ctx, action)
	if err != nil {
		l.state.Pending = &Pending{Action: action}
		return model.Result{}, err
	}
	l.state.Pending = nil
	return model.Result{Text: cmp.Or(result.Text, "Done."), Failed: result.Failed}, nil
}
