package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

func (v *visit) command(ctx context.Context) (result, error) {
	command := v.step.Command
	switch {
	case command.Workspace == blueprint.WorkspaceSetup:
		return v.setUp(ctx)
	case command.Gate:
		if err := v.commit(ctx); err != nil {
			return result{}, err
		}
		return v.gate(ctx, v.step)
	}
	return v.eachPlan(command, func(plan *workspace.Plan, targets []repository) (result, error) {
		box, err := v.workIn(ctx, plan)
		if err != nil {
			return result{}, err
		}
		res, err := v.runCommand(ctx, command, box, targets)
		if err != nil {
			return res, err
		}
		objection, err := v.collect(ctx)
		if objection != nil {
			v.discard(box)
			return failed("what the command changed was dropped: %v", objection), nil
		}
		return res, err
	})
}

// gate runs a command on the Session's commits alone, in a sandbox that no agent has touched, so
// neither an ignored file nor a doctored environment can pass it.
func (v *visit) gate(ctx context.Context, step *blueprint.Step) (result, error) {
	delete(v.state.GetPassedGates(), step.Name)
	res, err := v.eachPlan(step.Command, func(plan *workspace.Plan, targets []repository) (result, error) {
		box, err := v.freshSandbox(ctx, plan)
		if broken, ok := errors.AsType[*breakage](err); ok && broken.byWork {
			return failedBy(broken)
		} else if err != nil {
			return result{}, err
		}
		defer v.discard(box)
		return v.runCommand(ctx, step.Command, box, targets)
	})
	if err == nil && res.outcome == blueprint.Passed {
		if v.state.PassedGates == nil {
			v.state.PassedGates = map[string]string{}
		}
		v.state.PassedGates[step.Name] = v.gateDigest(step)
	}
	return res, err
}

// gateDigest names what a Gate would judge now: its command, the Workspace and the commits.
func (r *run) gateDigest(step *blueprint.Step) string {
	parts := []string{step.Command.Run}
	for _, repository := range r.repos {
		settings, _ := proto.MarshalOptions{Deterministic: true}.Marshal(repository.workspace) // it came off the wire
		parts = append(parts, string(settings), repository.State().Head)
	}
	return workspace.Key(parts...)
}

// commandText comes from the Blueprint or the Project, never from the repository.
func commandText(command *blueprint.Command, w *v1.Workspace) string {
	switch command.Workspace {
	case blueprint.WorkspaceTest:
		return w.GetTestCommand()
	case blueprint.WorkspaceSetup:
		return w.GetSetupCommand()
	}
	return command.Run
}

// targets are the repositories that have changed, or all if none has.
func (r *run) targets() []repository {
	if !slices.ContainsFunc(r.repos, repository.changed) {
		return r.repos
	}
	return slices.DeleteFunc(slices.Clone(r.repos), func(in repository) bool { return !in.changed() })
}

// describeCommand is a command's text, or each repository's where they differ.
func describeCommand(command *blueprint.Command, repositories []repository) string {
	var texts, lines []string
	for _, in := range repositories {
		text := commandText(command, in.workspace)
		if texts = append(texts, text); text != "" {
			lines = append(lines, "in "+in.name+": "+text)
		}
	}
	if texts = slices.Compact(texts); len(texts) == 1 {
		return texts[0]
	}
	return strings.Join(lines, "\n")
}

// eachPlan has a command run for its targets, those of one Plan at a time, until it fails.
func (v *visit) eachPlan(command *blueprint.Command, run func(*workspace.Plan, []repository) (result, error)) (res result, err error) {
	res = result{outcome: blueprint.Passed, summary: "nothing was tested"}
	targets := v.targets()
	for _, plan := range v.plans {
		var own []repository
		for _, in := range targets {
			switch {
			case in.plan != plan:
			case commandText(command, in.workspace) != "":
				own = append(own, in)
			case len(v.repos) == 1:
				v.log.warn("The Project has no test command, so nothing was tested. Set one with `devboxes project update %s --test COMMAND`.", v.lease.GetProject())
			default:
				v.log.warn("%s has no test command, so it was not tested. Set one with `devboxes project update %s --in %[1]s --test COMMAND`.", in.name, v.lease.GetProject())
			}
		}
		if len(own) == 0 {
			continue
		}
		if res, err = run(plan, own); err != nil || res.outcome != blueprint.Passed {
			break
		}
	}
	return res, err
}

func (v *visit) runCommand(ctx context.Context, command *blueprint.Command, box *sandbox.Sandbox, targets []repository) (result, error) {
	for _, repository := range targets {
		where := ""
		if len(v.repos) > 1 {
			where = " in " + repository.name
			v.log.note("In %s", repository.Dir())
		}
		exit, output, err := v.runIn(ctx, command, box, repository)
		if err != nil {
			return result{}, err
		}
		if exit.Code != 0 {
			return failedBy(&breakage{summary: fmt.Sprintf("the command%s %s%s", where, exit, v.advise(exit, output)), output: output})
		}
		if exit.Limit != sandbox.LimitNone {
			v.log.warn("The command%s %s", where, exit)
		}
	}
	return result{outcome: blueprint.Passed}, nil
}

func (v *visit) runIn(ctx context.Context, command *blueprint.Command, box *sandbox.Sandbox, in repository) (sandbox.Exit, string, error) {
	changed, err := in.Changed(ctx)
	if err != nil {
		return sandbox.Exit{}, "", err
	}
	var list strings.Builder
	for _, path := range changed {
		list.WriteString(path + "\n")
	}
	listFile := "/tmp/devboxes-changed-" + in.name
	if err := box.WriteFile(ctx, listFile, strings.NewReader(list.String())); err != nil {
		return sandbox.Exit{}, "", err
	}
	return v.show(ctx, v.log, box, v.gateway, sandbox.Command{
		Args: []string{"sh", "-c", commandText(command, in.workspace)}, Dir: in.Dir(), Timeout: command.Timeout,
		Env: append(v.env(in.workspace), "DEVBOXES_MESSAGE="+v.message(), "DEVBOXES_BASE="+in.State().Base, "DEVBOXES_CHANGED="+listFile),
	})
}
