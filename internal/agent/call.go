package agent

import (
	"cmp"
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

const (
	// A turn may make this many calls, and stops making them once they have returned this many
	// full results, so that no single turn can overflow the window.
	maxCallsPerTurn   = 50
	maxResultsPerTurn = 3
	maxDetail         = 200
)

func success(format string, args ...any) model.Result {
	return model.Result{Text: fmt.Sprintf(format, args...)}
}

func failure(format string, args ...any) model.Result {
	return model.Result{Text: fmt.Sprintf(format, args...), Failed: true}
}

// runCalls runs a turn's calls in order, except that finish goes last, so that it cannot claim
// work that then fails. It returns a result for every call, even with an error, unless it leaves
// the State pending. If the State is pending already, it starts where that turn stopped.
func (l *loop) runCalls(ctx context.Context, calls []model.Call) ([]model.Result, error) {
	var order, finishes []int
	for i, call := range calls {
		if call.Name == finishTool {
			finishes = append(finishes, i)
		} else {
			order = append(order, i)
		}
	}
	var done []model.Result
	if l.state.Pending != nil {
		done = slices.Clone(l.state.Pending.Results)
	}
	l.album = albumOf(append(slices.Clip(l.state.Messages), model.Message{Results: done}))
	results := make([]model.Result, len(calls))
	var err error
	for n, i := range append(order, finishes...) {
		if n == len(done) {
			l.announce(calls[i])
			l.done = slices.Clip(done)
			var result model.Result
			if result, err = l.next(ctx, calls, calls[i], done, err); l.state.Pending != nil {
				l.state.Pending.Results = done
				return nil, err
			}
			done = append(done, l.record(calls[i], result))
		}
		results[i] = done[n]
	}
	if l.report != nil {
		return results, nil
	}
	return results, err
}

// next answers one of a turn's calls, given the results of those before it and any error among them.
func (l *loop) next(ctx context.Context, turn []model.Call, call model.Call, done []model.Result, err error) (model.Result, error) {
	returned, anyFailed := 0, false
	for _, result := range done {
		returned, anyFailed = returned+len(result.Text), anyFailed || result.Failed
	}
	switch err = cmp.Or(err, ctx.Err()); {
	case l.state.Pending != nil:
		return l.act(ctx, l.state.Pending.Action)
	case err != nil:
		return failure(skippedResult), err
	case call.Name == finishTool && anyFailed:
		return failure(earlyFinishResult), nil
	case call.Name == finishTool && slices.ContainsFunc(turn, func(c model.Call) bool { return c.Name == blueprint.Ask }):
		return failure(askedFinishResult), nil
	case call.Name == finishTool:
		return l.finish(ctx, call.Input)
	case len(done) >= maxCallsPerTurn || returned >= maxResultsPerTurn*l.window.result():
		return failure(busyTurnResult), nil
	}
	return l.runCall(ctx, call)
}

// runCall returns an error only if the step cannot go on. The model's own mistakes are results.
func (l *loop) runCall(ctx context.Context, call model.Call) (model.Result, error) {
	if tool, ok := l.brief.connected(call.Name); ok {
		return l.callConnected(ctx, tool, call.Input)
	}
	if names := slices.Concat(l.brief.sandboxTools(), l.brief.Actions); !slices.Contains(names, call.Name) {
		for _, tool := range l.brief.Tools {
			names = append(names, tool.alias())
		}
		return failure("There is no tool %.80q. The tools are %s and finish.", call.Name, cmp.Or(strings.Join(names, ", "), "none")), nil
	}
	switch call.Name {
	case shellTool:
		return invoke(ctx, l, call, l.shell)
	case readTool:
		return invoke(ctx, l, call, l.read)
	case editTool:
		return invoke(ctx, l, call, l.edit)
	case writeTool:
		return invoke(ctx, l, call, l.write)
	}
	return invoke(ctx, l, call, func(ctx context.Context, args actionArgs) (model.Result, error) {
		return l.action(ctx, call.Name, args)
	})
}

// invoke checks a call's arguments against the schema that the model was shown, then runs it.
func invoke[Args any](
	ctx context.Context, l *loop, call model.Call, run func(context.Context, Args) (model.Result, error),
) (model.Result, error) {
	var given map[string]json.RawMessage
	var args Args
	if err := cmp.Or(decode(call.Input, &given), decode(call.Input, &args)); err != nil {
		return failure("Not run: %v.", err), nil
	}
	shown := l.state.schema(call.Name)
	for _, name := range shown.Required {
		if value, ok := given[name]; !ok || string(value) == "null" {
			return failure("Not run: %q is missing. %s needs: %s.", name, call.Name, strings.Join(shown.Required, ", ")), nil
		}
	}
	result, err := run(ctx, args)
	for name := range shown.Properties {
		delete(given, name)
	}
	if len(given) > 0 {
		names := oneLine(strings.Join(slices.Sorted(maps.Keys(given)), ", "), maxDetail)
		result.Text += "\n[Unknown arguments had no effect: " + names + "]"
	}
	return result, err
}

// decode reads a call's input, and words a failure for the model.
func decode[Args any](input string, args *Args) error {
	err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(input), "{}")), args)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%q has the wrong type (%s)", wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("the arguments are not a JSON object that fits the tool's schema (%w)", err)
	}
	return nil
}

// number reads an optional whole number, which models also write as 60.0 or "60". Absent, it is 0.
func number(n json.Number) int {
	f, _ := n.Float64()
	return int(min(max(f, -1e9), 1e9))
}

func (s State) schema(name string) (shown schema) {
	for _, tool := range s.Tools {
		if tool.Name == name {
			_ = json.Unmarshal(tool.Schema, &shown) // It was encoded from this type.
		}
	}
	return shown
}

func (l *loop) announce(call model.Call) {
	name := call.Name
	if tool, ok := l.brief.connected(name); ok {
		name = tool.Action()
	}
	l.Hooks.OnCall(Call{ID: call.ID, Tool: oneLine(l.clean(name), maxDetail), Detail: l.detail(call)})
}

// record is the one way into the transcript and the log for a result.
func (l *loop) record(call model.Call, result model.Result) model.Result {
	// Tools cut their own output to size, and may add a few lines about it.
	const remarks = 1 << 10
	result.CallID, result.Text = call.ID, clip(l.clean(result.Text), l.window.result()+remarks)
	l.Hooks.OnResult(Result{ID: call.ID, Text: result.Text, Failed: result.Failed})
	return result
}

func (l *loop) detail(call model.Call) string {
	if _, ok := l.brief.connected(call.Name); ok {
		return oneLine(l.clean(call.Input), maxArguments) // the log is the only record of what was sent
	}
	return oneLine(l.clean(subject(call)), maxDetail)
}

// subject returns what a call is about, or "" if it is malformed.
func subject(call model.Call) string {
	var args struct{ Command, Path, Outcome, Question, Text string }
	_ = decode(call.Input, &args)
	if call.Name == shellTool {
		return args.Command
	}
	return cmp.Or(args.Path, args.Outcome, args.Question, args.Text)
}
