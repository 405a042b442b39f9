package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// brief gathers what an agent is told.
func (v *visit) brief(ctx context.Context) (agent.Brief, error) {
	step, messages := v.step.Agent, v.lease.GetMessages()
	brief := agent.Brief{
		Step: v.step.Name, Instructions: step.Instructions, Outcomes: step.Outcomes, Results: step.Results,
		WorkDir: v.workDir(), TestCommand: describeCommand(&blueprint.Command{Workspace: blueprint.WorkspaceTest}, v.repos), Task: messages[0].GetText(),
		Title: v.state.GetDescription().GetTitle(), Description: v.state.GetDescription().GetSummary(),
		Hosts: v.reachable(), Notes: slices.Concat(v.workspaceNotes(), v.notes), EarlierSteps: v.earlierSteps(),
	}
	for _, m := range messages[1:] {
		switch {
		case v.inHand(m):
			brief.FollowUps = append(brief.FollowUps, m.GetText())
		case m.GetCancelled():
			brief.EarlierFollowUps = append(brief.EarlierFollowUps, "(Cancelled, so this may be undone or half done. Take it up only if asked.)\n"+m.GetText())
		default:
			brief.EarlierFollowUps = append(brief.EarlierFollowUps, m.GetText())
		}
	}
	if v.atStart() && len(brief.FollowUps) > 0 {
		brief.Notes = append(brief.Notes, "No earlier Run finished a step, so the task itself is still to be done, along with the follow-ups.")
	}
	for _, repository := range v.repos {
		root, nested, err := repository.Instructions(ctx)
		if err != nil {
			return brief, err
		}
		s := repository.State()
		described := agent.Repository{Name: repository.name, Path: repository.Dir(), BaseBranch: s.BaseBranch, BaseCommit: s.Base, NestedInstructions: nested}
		for _, file := range root {
			described.Instructions = append(described.Instructions, agent.File{Path: file.Path, Content: []byte(file.Text)})
		}
		brief.Repositories = append(brief.Repositories, described)

		if conflicts, err := repository.Unresolved(ctx); err != nil {
			return brief, err
		} else if len(conflicts) > 0 {
			brief.Notes = append(brief.Notes, fmt.Sprintf(
				"Work that was not yet published conflicts with what people pushed. These files in %s hold conflict markers, and nothing can be published until you resolve them, keeping the intent of both sides: %s",
				repository.Dir(), strings.Join(conflicts, ", ")))
		}
	}
	return brief, nil
}

// workspaceNotes tell an agent what it would otherwise spend turns on finding out.
func (r *run) workspaceNotes() (notes []string) {
	for _, in := range r.repos {
		if in.plan != r.plans[0] {
			notes = append(notes, fmt.Sprintf("%s is built and tested in another image (%s), so its tools may be missing here.", in.name, in.plan.GetImage()))
		} else if command := in.workspace.GetSetupCommand(); command != "" {
			notes = append(notes, fmt.Sprintf("The dependencies of %s are installed already, by: %s", in.name, command))
		}
	}
	for _, service := range r.plans[0].GetServices() {
		note := fmt.Sprintf("The service %s (%s) is running on localhost", service.GetName(), cmp.Or(service.GetImage(), service.GetCommand()))
		if service.GetPort() != 0 {
			note += fmt.Sprint(":", service.GetPort())
		}
		notes = append(notes, note+". Each sandbox gets a new one, so a test cannot rely on what you put in it.")
	}
	if names := slices.Sorted(maps.Keys(r.plans[0].GetVariables())); len(names) > 0 {
		notes = append(notes, "The Workspace sets these variables: "+strings.Join(names, ", "))
	}
	return notes
}

func (r *run) earlierSteps() []agent.EarlierStep {
	var steps []agent.EarlierStep
	for _, result := range r.state.GetResults() {
		step := agent.EarlierStep{
			Name: result.GetStep(), Outcome: blueprint.Outcome(result.GetOutcome()), EarlierRun: result.GetRun() != r.lease.GetRun(),
			Summary: result.GetSummary(), Output: result.GetOutput(),
		}
		for _, value := range result.GetResults() {
			step.Results = append(step.Results, agent.Value{Name: value.GetName(), Text: value.GetText(), List: value.GetList()})
		}
		steps = append(steps, step)
	}
	return steps
}

// workDir is where an agent's commands start.
func (r *run) workDir() string {
	if len(r.repos) == 1 {
		return r.repos[0].Dir()
	}
	return sandbox.Workspace
}

// agentSandbox is a sandbox as an agent's tools use it.
type agentSandbox struct {
	run *run
	box *sandbox.Sandbox
}

func (s agentSandbox) Shell(ctx context.Context, command string, timeout time.Duration, output io.Writer) (agent.Exit, error) {
	exit, err := s.run.shell(ctx, s.box, sandbox.Command{Args: []string{"sh", "-c", command}, Dir: s.run.workDir(), Timeout: timeout, Stdout: output})
	if exit.Limit != sandbox.LimitNone {
		return agent.Exit{Code: exit.Code, Limit: "The command " + exit.String()}, err
	}
	return agent.Exit{Code: exit.Code}, err
}

func (s agentSandbox) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	return s.box.ReadFile(ctx, path, limit)
}

func (s agentSandbox) WriteFile(ctx context.Context, path string, content []byte) error {
	return s.box.WriteFile(ctx, path, bytes.NewReader(content))
}
