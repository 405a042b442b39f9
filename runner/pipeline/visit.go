package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/internal/blueprint"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/lease"
)

// salvageLimit is how long reading the work out of a stopped Run's sandbox may take.
const salvageLimit = time.Minute

// visit is one entry into a step.
type visit struct {
	*run
	step  *blueprint.Step
	log   journal
	usage *v1.Usage
}

// result is how a step ended. A step that cannot end at all returns an error, which ends the Run
// and follows no edge.
type result struct {
	outcome blueprint.Outcome
	summary string
	values  []*v1.Result
	// output is what a failed command printed.
	output string
}

func failed(format string, args ...any) result {
	return result{outcome: blueprint.Failed, summary: fmt.Sprintf(format, args...)}
}

// visit does a step, moves along its edge and saves a checkpoint.
func (r *run) visit(ctx context.Context, step *blueprint.Step) error {
	v := &visit{run: r, step: step, log: r.log.in(step.Name), usage: &v1.Usage{}}
	started := time.Now()
	res, err := v.perform(ctx)
	finished := func(res result) *v1.Event {
		return v.log.event(&v1.Event{Kind: &v1.Event_StepFinished{StepFinished: &v1.StepFinished{
			Outcome: string(res.outcome), Succeeded: step.Succeeded(res.outcome), Summary: res.summary, Results: res.values,
			Usage: v.usage, Duration: durationpb.New(time.Since(started)),
		}}})
	}
	if err != nil {
		err = causeOr(ctx, err)
		v.salvage(err)
		if r.ending(err).GetState() == v1.RunState_RUN_STATE_FAILED {
			r.lease.Log(finished(result{outcome: blueprint.Failed}))
		}
		return err
	}
	v.advance(res)
	return r.save(finished(res))
}

func (v *visit) perform(ctx context.Context) (result, error) {
	if ctx.Err() != nil {
		return result{}, context.Cause(ctx)
	}
	visits := v.state.GetProgress().GetVisits()[v.step.Name]
	if v.step.MaxVisits > 0 && int(visits) >= v.step.MaxVisits {
		return result{outcome: blueprint.Exhausted, summary: fmt.Sprintf("it has reached its max_visits of %d", v.step.MaxVisits)}, nil
	}
	start := func(kind, detail string) {
		v.log.add(&v1.Event{Kind: &v1.Event_StepStarted{StepStarted: &v1.StepStarted{Kind: kind, Visit: visits + 1, Detail: detail}}})
	}
	switch step := v.step; {
	case step.Agent != nil:
		start("agent", modelName(v.lease.GetModels()[step.Agent.Model]))
		return v.agent(ctx)
	case step.Command != nil:
		start("command", describeCommand(step.Command, v.targets()))
		return v.command(ctx)
	default:
		start("publish", v.lease.GetBranch())
		return v.publish(ctx)
	}
}

// advance records a step's result and points the Run at what follows.
func (v *visit) advance(res result) {
	progress, name := v.state.GetProgress(), v.step.Name
	progress.Transcript = nil
	latest := &runnerv1.StepResult{
		Run: v.lease.GetRun(), Step: name, Outcome: string(res.outcome), Results: res.values,
		Summary: v.log.clean(res.summary, maxText), Output: v.log.clean(res.output, maxText),
	}
	failure := tell(latest)
	if results := v.state.GetResults(); res.outcome == blueprint.Exhausted {
		// Its own last result stays, and the step that sent the Run back here is the news.
		failure += "; before that, " + tell(results[len(results)-1])
	} else {
		if progress.Visits == nil {
			progress.Visits = map[string]int32{}
		}
		progress.Visits[name]++
		v.state.Results = append(slices.DeleteFunc(results, func(r *runnerv1.StepResult) bool { return r.GetStep() == name }), latest)
	}
	next, ok := v.step.Next(res.outcome)
	if !ok {
		next, progress.Failure = blueprint.End, v.log.clean(failure, maxReason)
	}
	progress.Step = next
}

// tell says how a step ended, with the last lines of a failed command, for one who has no log open.
func tell(r *runnerv1.StepResult) string {
	ending := strings.TrimSuffix(fmt.Sprintf("the step %q ended %s: %s", r.GetStep(), r.GetOutcome(), r.GetSummary()), ": ")
	return paragraphs(ending, lastLines(r.GetOutput()))
}

// salvage keeps the work of a step that was cut short.
func (v *visit) salvage(cause error) {
	// A command that is handed back starts over, so half of its effects must not be there already.
	if v.lease.Held().Err() != nil || isFault(cause) || errors.Is(cause, lease.ErrHandedBack) && v.step.Agent == nil {
		return
	}
	ctx, cancel := context.WithTimeout(v.lease.Held(), salvageLimit)
	defer cancel()
	if err := v.capture(ctx); err != nil {
		// The files are older than the transcript now, so the last checkpoint is the better one.
		v.log.warn("Work since the last checkpoint could not be kept: %v", err)
	} else if err := v.save(); err != nil {
		v.log.warn("Work since the last checkpoint could not be stored: %v", err)
	}
}
