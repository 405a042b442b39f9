package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/model"
)

// A Supervisor is all of the agent but its loop and its tools, for a step that another program
// works on: the same prompts, budgets, log and report. It is not safe for concurrent use.
type Supervisor struct {
	l *loop
	// open are the calls whose results have not been seen.
	open []model.Call
	// weight is the size in bytes of the latest request that was answered, and measured its tokens.
	weight   int
	measured int64
}

// NewSupervisor uses neither the Config's Client, nor its Act, nor [Hooks.OnTurn]. Its Sandbox is
// optional, and only helps to place a Review's findings.
func NewSupervisor(config Config, brief Brief) (*Supervisor, error) {
	config.Act = nil
	l, err := newLoop(config, brief)
	return &Supervisor{l: l}, err
}

// Prompts returns the system prompt, with the repositories' instructions, and the first message.
// Both speak of a tool named finish.
func (s *Supervisor) Prompts() (system, brief string) {
	state := s.l.open()
	return state.System, state.Brief
}

// Schema is the JSON Schema of a report. A strict one has no optional properties.
func (s *Supervisor) Schema(strict bool) []byte {
	report := finishSchema(s.l.brief)
	if strict {
		report = report.strict()
	}
	encoded, _ := json.Marshal(report) // A schema holds nothing that JSON cannot.
	return encoded
}

// Attachment is what an image or a document counts for in a request's weight.
const Attachment = tokensPerImage * bytesPerToken

// Admit checks the budget for a request that holds weight bytes of text. It returns an estimate
// of its input, and the most output that it may ask for, which is 0 while the budget is not tight.
func (s *Supervisor) Admit(weight int) (input, output int64, err error) {
	input, seen := int64(weight/bytesPerToken), int64(0)
	if s.measured > 0 && weight >= s.weight {
		input, seen = s.measured+int64((weight-s.weight)/bytesPerToken), s.measured
	}
	if output, err = s.l.meter.admit(input, seen); output >= longestReply {
		output = 0
	}
	return input, output, err
}

// Replied counts and logs the answer to a request of that weight.
func (s *Supervisor) Replied(weight int, reply model.Reply) {
	s.weight, s.measured = weight, reply.Tokens.Total()-reply.Tokens.Output
	s.l.count(reply)
	for _, call := range reply.Message.Calls {
		s.open = append(s.open, model.Call{ID: call.ID, Name: call.Name})
		s.l.Hooks.OnCall(Call{ID: call.ID, Tool: oneLine(s.l.clean(call.Name), maxDetail), Detail: oneLine(s.l.clean(gist(call)), maxDetail)})
	}
}

// gist returns what a call of another program's tool is about, or else its whole input.
func gist(call model.Call) string {
	var args struct {
		Command, Cmd, Pattern, Path, Outcome string
		File                                 string `json:"file_path"`
	}
	_ = decode(call.Input, &args)
	return cmp.Or(args.Command, args.Cmd, args.Pattern, args.File, args.Path, args.Outcome, call.Input)
}

// Returned logs a result the first time that it is seen, if the model made such a call.
func (s *Supervisor) Returned(result model.Result) {
	if i := slices.IndexFunc(s.open, func(call model.Call) bool { return call.ID == result.CallID }); i >= 0 {
		s.l.record(s.open[i], result)
		s.open = slices.Delete(s.open, i, i+1)
	}
}

// Retrying is for [model.Relayed.OnRetry].
func (s *Supervisor) Retrying(cause error, wait time.Duration) { s.l.retrying(cause, wait) }

// Notice logs a sentence for people.
func (s *Supervisor) Notice(format string, args ...any) { s.l.notice(format, args...) }

// Finish takes a report, as JSON, and the work. With an objection, the program may mend either and
// finish again. An error ends the step.
func (s *Supervisor) Finish(ctx context.Context, input string) (report Report, objection, err error) {
	// An empty input would pass for a tool call with no arguments, and so for success.
	if objection, err = s.l.takeReport(ctx, cmp.Or(strings.TrimSpace(input), "no report")); s.l.report != nil {
		report = *s.l.report
	}
	return report, objection, err
}

// Close gives a result to each call that has none in the log, as no later request will carry it.
func (s *Supervisor) Close() {
	result := failure(interruptedResult)
	if s.l.report != nil {
		result = success("Finished.")
	}
	for _, call := range s.open {
		s.l.record(call, result)
	}
	s.open = nil
}
