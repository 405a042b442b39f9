// Package blueprint reads and checks Blueprints: graphs of steps, written in YAML.
//
// A Blueprint that [Parse] accepts always ends, whatever its steps' outcomes.
package blueprint

import (
	"slices"
	"time"
)

// End is the target that ends a Run well.
const End = "end"

// The models that a Project chooses. Any other [Agent.Model] is PROVIDER/MODEL.
const (
	StrongModel = "strong"
	FastModel   = "fast"
)

// The values of [Command.Workspace].
const (
	// WorkspaceTest stands for the Project's test command.
	WorkspaceTest = "test"
	// WorkspaceSetup sets the Workspace up afresh on the base commit, and replaces its snapshot.
	WorkspaceSetup = "setup"
)

// The values of [Agent.Harness].
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
)

// DefaultTimeout limits a command that names no timeout.
const DefaultTimeout = 30 * time.Minute

// Outcome is how a step ended. An agent step may declare its own.
type Outcome string

// The outcomes that the format defines.
const (
	Done      Outcome = "done"
	Passed    Outcome = "passed"
	Published Outcome = "published"
	Unchanged Outcome = "unchanged"
	Failed    Outcome = "failed"
	// Exhausted ends a step that is entered past its MaxVisits, and so does not run.
	Exhausted Outcome = "exhausted"
)

// Blueprint is a checked graph of steps, with every default filled in and every name in lower case.
type Blueprint struct {
	Name        string
	Description string
	// Start and FollowUp name the steps at which a Session's first and later Runs enter.
	Start    string
	FollowUp string
	// Steps are in the file's order.
	Steps []*Step
}

// Step returns the step of that name, or nil.
func (b *Blueprint) Step(name string) *Step {
	for _, step := range b.Steps {
		if step.Name == name {
			return step
		}
	}
	return nil
}

// Step is one node of the graph. Exactly one of Agent, Command and Publish is set.
type Step struct {
	Name    string
	Agent   *Agent
	Command *Command
	Publish *Publish
	// MaxVisits is how often the step may run in one Run. Zero means no limit.
	MaxVisits int

	edges map[Outcome]string
}

// Agent is a step that a model works on.
type Agent struct {
	Instructions string
	// Model is StrongModel, FastModel or PROVIDER/MODEL.
	Model string
	// Effort is empty when the choice is left to the model.
	Effort string
	// Harness names a program that works inside the sandbox. It is empty for the built-in agent.
	Harness string
	// Outcomes starts with the one that means success. It never lists Failed, which is always possible.
	Outcomes []Outcome
	Results  []Result
}

// Result is something that an agent must hand to later steps: a text, or a list of texts.
type Result struct {
	Name        string
	Description string
	List        bool
}

// Command is a step that runs shell text. Exactly one of Run and Workspace is set.
type Command struct {
	Run       string
	Workspace string
	// Gate means that the command must pass on the exact commit, in a fresh sandbox, before it is published.
	Gate    bool
	Timeout time.Duration
}

// Publish is a step that pushes the Session's branch and opens or updates its pull request.
type Publish struct {
	Draft bool
}

// Succeeded reports whether the outcome is a success for this step.
func (s *Step) Succeeded(outcome Outcome) bool {
	return slices.Contains(s.successes(), outcome)
}

// Next returns the step that follows an outcome, or End. If ok is false, the Run fails.
func (s *Step) Next(outcome Outcome) (target string, ok bool) {
	if target, ok := s.edges[outcome]; ok {
		return target, true
	}
	if s.Succeeded(outcome) {
		return End, true
	}
	return "", false
}

func (s *Step) successes() []Outcome {
	switch {
	case s.Agent != nil:
		return s.Agent.Outcomes[:1]
	case s.Command != nil:
		return []Outcome{Passed}
	default:
		return []Outcome{Published, Unchanged}
	}
}

// outcomes lists every way that the step can end.
func (s *Step) outcomes() []Outcome {
	all := s.successes()
	if s.Agent != nil {
		all = s.Agent.Outcomes
	}
	all = append(slices.Clone(all), Failed)
	if s.MaxVisits > 0 {
		all = append(all, Exhausted)
	}
	return all
}
