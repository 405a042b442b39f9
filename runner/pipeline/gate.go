package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/repo"
	"github.com/devboxes/devboxes/runner/workspace"
)

// errStopped is a person's no, which ends the Run whatever the step's edges.
var errStopped = errors.New("going on was")

func (r *run) gates() []*blueprint.Step {
	return slices.DeleteFunc(slices.Clone(r.graph.Steps), func(step *blueprint.Step) bool { return step.Command == nil || !step.Command.Gate })
}

// passGates runs each Gate that has not passed on the commits as they now are. Gates with the same command pass as one.
func (v *visit) passGates(ctx context.Context) (result, error) {
	for _, step := range v.gates() {
		if v.passedAs(step) != "" {
			continue
		}
		v.log.note("Running the Gate %q, which has not passed on this commit", step.Name)
		if res, err := v.gate(ctx, step); err != nil || res.outcome != blueprint.Passed {
			res.summary = fmt.Sprintf("nothing was pushed, as the Gate %q failed: %s", step.Name, res.summary)
			return res, err
		}
	}
	return result{outcome: blueprint.Passed}, nil
}

// passedAs returns the step under which a Gate's command passed on the present commits, or "".
func (r *run) passedAs(step *blueprint.Step) string {
	digest := r.gateDigest(step, func(s repo.State) string { return s.Head })
	for _, other := range r.gates() {
		if r.state.GetPassedGates()[other.Name] == digest {
			return other.Name
		}
	}
	return ""
}

// gateDigest names what a Gate would judge: its command, the Workspace, and one commit of each repository.
func (r *run) gateDigest(step *blueprint.Step, commit func(repo.State) string) string {
	parts := []string{step.Command.Run}
	for _, repository := range r.repos {
		settings, _ := proto.MarshalOptions{Deterministic: true}.Marshal(repository.workspace) // it came off the wire
		parts = append(parts, string(settings), commit(repository.State()))
	}
	return workspace.Key(parts...)
}

// gate runs a command on the Session's commits alone, in a sandbox that no agent has touched, so
// neither an ignored file nor a doctored environment can pass it.
func (v *visit) gate(ctx context.Context, step *blueprint.Step) (res result, err error) {
	digest := v.gateDigest(step, func(s repo.State) string { return s.Head })
	for name, passed := range v.state.GetPassedGates() {
		if name == step.Name || passed == digest {
			delete(v.state.GetPassedGates(), name)
			delete(v.state.GetWaivedGates(), name)
		}
	}
	progress := v.state.GetProgress()
	if held := progress.GetHeld(); held.GetStep() == digest {
		res = result{outcome: blueprint.Failed, summary: held.GetSummary(), output: held.GetOutput(), onBaseToo: true}
	} else if res, err = v.judge(ctx, step); err != nil {
		return res, err
	}
	if res.onBaseToo {
		progress.Held = &runnerv1.StepResult{Step: digest, Summary: v.log.clean(res.summary, maxText), Output: v.log.clean(res.output, maxText)}
		if res, err = v.holdGate(step, res); err != nil {
			return res, err
		}
	}
	if res.outcome == blueprint.Passed {
		v.state.PassedGates = with(v.state.GetPassedGates(), step.Name, digest)
	}
	return res, nil
}

func (v *visit) judge(ctx context.Context, step *blueprint.Step) (result, error) {
	return v.eachPlan(step.Command, func(plan *workspace.Plan, targets []repository) (result, error) {
		box, err := v.freshSandbox(ctx, plan, committed)
		if broken, ok := errors.AsType[*breakage](err); ok && broken.byWork {
			return failedBy(broken)
		} else if err != nil {
			return result{}, err
		}
		res, culprit, err := v.runCommand(ctx, step.Command, box, targets)
		v.discard(box)
		if err == nil && res.outcome == blueprint.Failed && culprit.changed() {
			res.onBaseToo, err = v.failsOnBase(ctx, step, culprit)
		}
		return res, err
	})
}

// failsOnBase runs a Gate that has failed on the base commits, once for those.
func (v *visit) failsOnBase(ctx context.Context, step *blueprint.Step, in repository) (bool, error) {
	key := workspace.Key(v.gateDigest(step, func(s repo.State) string { return s.Base }), in.name)
	if fails, known := v.state.GetFailsOnBase()[key]; known {
		return fails, nil
	}
	v.log.note("Checking whether it fails on the base commit too")
	box, err := v.freshSandbox(ctx, in.plan, baseOnly)
	if err != nil {
		return false, err
	}
	defer v.discard(box)
	command, err := v.commandIn(ctx, step.Command, box, in, nil)
	if err != nil {
		return false, err
	}
	output := agent.NewOutput(maxFailureOutput)
	command.Stdout = output
	exit, err := v.exec(ctx, box, v.gateway, command)
	if err != nil {
		return false, err
	}
	if exit.Code != 0 {
		v.log.warn("%s", paragraphs(fmt.Sprintf("On the base commit, %.7s, the command %s too.", in.State().Base, exit), lastLines(output.String())))
	}
	v.state.FailsOnBase = with(v.state.GetFailsOnBase(), key, exit.Code != 0)
	return exit.Code != 0, nil
}

// holdGate has a person decide on a failure that the work may not have caused, before an agent is
// paid to chase it. A waiver lasts for as long as the base does, and an approval for the Run.
func (v *visit) holdGate(step *blueprint.Step, res result) (result, error) {
	subject := v.gateDigest(step, func(s repo.State) string { return s.Base })
	next, _ := v.step.Next(blueprint.Failed)
	chased := next != "" && next != blueprint.End
	for _, decision := range v.lease.GetDecisions() {
		if strings.HasPrefix(decision.GetPause(), subject) && decision.GetApproved() && (decision.GetWaived() || !chased) {
			v.state.WaivedGates = with(v.state.GetWaivedGates(), step.Name, decision.GetAuthor())
			return result{outcome: blueprint.Passed, summary: fmt.Sprintf("waived by %s: %s, as it does on the base commit", decision.GetAuthor(), res.summary)}, nil
		}
	}

	choice := "Approve to go on without it; the pull request will say so."
	if chased {
		choice = fmt.Sprintf("Approve to have the step %q work on it anyway, or waive it to go on without it; the pull request will then say so.", next)
	}
	decision, err := v.decide(fmt.Sprint(subject, "-", v.lease.GetRun()), v1.PauseKind_PAUSE_KIND_GATE, paragraphs(
		fmt.Sprintf("The Gate %q failed, and it fails on the base commit too, so this work may not be the cause: %s", step.Name, res.summary), lastLines(res.output), choice))
	if err == nil && !decision.GetApproved() {
		err = fmt.Errorf("the Gate %q fails on the base commit too, and %w %s", step.Name, errStopped, verdict(decision))
	}
	res.summary = paragraphs(res.summary, "It fails on the base commit too. Working on it was "+verdict(decision))
	return res, err
}

// checks lists the Gates for a pull request, each command once.
func (r *run) checks(in repository) (checks []*runnerv1.Check) {
	for _, step := range r.gates() {
		if r.passedAs(step) == step.Name {
			checks = append(checks, &runnerv1.Check{
				Step: step.Name, Command: r.log.clean(commandText(step.Command, in.workspace), maxCommand), WaivedBy: r.state.GetWaivedGates()[step.Name],
			})
		}
	}
	return checks
}

// with sets a key of a map that may be nil.
func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
