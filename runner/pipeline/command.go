package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// maxFailureOutput is how much of a failed command's output later steps see.
const maxFailureOutput = 16 << 10

func (v *visit) command(ctx context.Context) (result, error) {
	command := v.step.Command
	if command.Gate {
		if err := v.commit(ctx); err != nil {
			return result{}, err
		}
		return v.gate(ctx, v.step)
	}
	box, err := v.sandbox(ctx)
	if err != nil {
		return result{}, err
	}
	res, err := v.runCommand(ctx, command, box)
	if err != nil {
		return res, err
	}
	objection, err := v.collect(ctx)
	if objection != nil {
		v.discard(box)
		return failed("what the command changed was dropped: %v", objection), nil
	}
	return res, err
}

// gate runs a command on the Session's commits alone, in a sandbox that no agent has touched, so
// neither an ignored file nor a doctored environment can pass it.
func (v *visit) gate(ctx context.Context, step *blueprint.Step) (res result, err error) {
	var box *sandbox.Sandbox
	if v.commandText(step.Command) != "" {
		if box, err = v.newSandbox(ctx, false); err != nil {
			return res, err
		}
		defer v.discard(box)
	}
	delete(v.state.GetPassedGates(), step.Name)
	if res, err = v.runCommand(ctx, step.Command, box); err == nil && res.outcome == blueprint.Passed {
		if v.state.PassedGates == nil {
			v.state.PassedGates = map[string]string{}
		}
		v.state.PassedGates[step.Name] = v.gateDigest(step)
	}
	return res, err
}

// gateDigest names what a Gate would judge now: its command, the image and the commits.
func (r *run) gateDigest(step *blueprint.Step) string {
	parts := []string{r.commandText(step.Command), r.lease.GetWorkspace().GetImage()}
	for _, repository := range r.repos {
		parts = append(parts, repository.State().Head)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// commandText comes from the Blueprint or the Project, never from the repository.
func (r *run) commandText(command *blueprint.Command) string {
	if command.Workspace == blueprint.WorkspaceTest {
		return r.lease.GetWorkspace().GetTestCommand()
	}
	return command.Run
}

// runCommand runs a command once in each changed repository, or in each if none has changed.
func (v *visit) runCommand(ctx context.Context, command *blueprint.Command, box *sandbox.Sandbox) (result, error) {
	if v.commandText(command) == "" {
		v.log.warn("The Project has no test command, so nothing was tested. Set one with `devboxes project update %s --test COMMAND`.", v.lease.GetProject())
		return result{outcome: blueprint.Passed, summary: "nothing was tested"}, nil
	}
	var targets []repository
	for _, repository := range v.repos {
		if s := repository.State(); s.Work != s.Base {
			targets = append(targets, repository)
		}
	}
	if len(targets) == 0 {
		targets = v.repos
	}
	for _, repository := range targets {
		where := ""
		if len(v.repos) > 1 {
			where = " in " + repository.name
			v.log.note("In %s", repository.Dir())
		}
		output := agent.NewOutput(maxFailureOutput)
		exit, err := v.runIn(ctx, command, box, repository, output)
		died := errors.Is(err, sandbox.ErrOutOfMemory)
		if died {
			v.discard(box)
		} else if err != nil {
			return result{}, err
		}
		if exit.Code != 0 || died {
			res := failed("the command%s %s%s", where, exit, v.raise(exit.Limit))
			res.output = output.String()
			return res, nil
		}
		if exit.Limit != sandbox.LimitNone {
			v.log.warn("The command%s %s", where, exit)
		}
	}
	return result{outcome: blueprint.Passed}, nil
}

// raise says where a limit is set.
func (r *run) raise(limit sandbox.Limit) string {
	flags := map[sandbox.Limit]string{sandbox.LimitMemory: "--memory SIZE", sandbox.LimitProcesses: "--processes N", sandbox.LimitCPU: "--cpus N"}
	switch limit {
	case sandbox.LimitNone:
		return ""
	case sandbox.LimitTime:
		return "; the step's `timeout` in the Blueprint sets that"
	}
	return fmt.Sprintf("; `devboxes project update %s %s` sets that", r.lease.GetProject(), flags[limit])
}

func (v *visit) runIn(ctx context.Context, command *blueprint.Command, box *sandbox.Sandbox, in repository, kept io.Writer) (sandbox.Exit, error) {
	changed, err := in.Changed(ctx)
	if err != nil {
		return sandbox.Exit{}, err
	}
	var list strings.Builder
	for _, path := range changed {
		list.WriteString(path + "\n")
	}
	listFile := "/tmp/devboxes-changed-" + in.name
	if err := box.WriteFile(ctx, listFile, strings.NewReader(list.String())); err != nil {
		return sandbox.Exit{}, err
	}

	shown := newCommandLog(v.log)
	defer shown.Close()
	return v.shell(ctx, box, sandbox.Command{
		Args: []string{"sh", "-c", v.commandText(command)}, Dir: in.Dir(), Timeout: command.Timeout,
		Env:    []string{"DEVBOXES_MESSAGE=" + v.message(), "DEVBOXES_BASE=" + in.State().Base, "DEVBOXES_CHANGED=" + listFile},
		Stdout: io.MultiWriter(kept, shown),
	})
}

// shell runs a command with the Project's secrets, masks them in what it prints, and adds
// what the gateway refused it.
func (r *run) shell(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command) (sandbox.Exit, error) {
	for _, secret := range r.lease.GetSecrets() {
		command.Env = append(command.Env, secret.GetName()+"="+secret.GetValue())
	}
	for _, credential := range r.lease.GetCredentials() {
		command.Env = append(command.Env, credential.GetSecret().GetName()+"="+placeholder(credential))
	}
	masked := r.inside.Writer(command.Stdout)
	command.Stdout = masked
	refused := r.gateway.Watch()
	exit, err := box.Exec(ctx, command)
	r.explainRefusals(masked, refused())
	return exit, errors.Join(err, masked.Close())
}
