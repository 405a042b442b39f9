package agent

import (
	"slices"

	"github.com/devboxes/devboxes/internal/blueprint"
)

// Brief is everything that the agent is told.
type Brief struct {
	// Step, Instructions, Outcomes and Results are the Blueprint's. No Outcomes means blueprint.Done.
	Step         string
	Instructions string
	Outcomes     []blueprint.Outcome
	Results      []blueprint.Result

	// WorkDir is the absolute path at which commands start.
	WorkDir      string
	Repositories []Repository
	TestCommand  string
	// Hosts are what the sandbox may reach.
	Hosts []string

	Task string
	// EarlierFollowUps started earlier Runs, and FollowUps started this one. Both are oldest
	// first, and neither repeats the Task.
	EarlierFollowUps []string
	FollowUps        []string
	// EarlierSteps are oldest first.
	EarlierSteps []EarlierStep
	// Title and Description are the pull request's, if it has them yet.
	Title       string
	Description string
	// Notes are sentences from the runner, such as that people have pushed commits.
	Notes []string
}

// Repository is a checkout in the sandbox.
type Repository struct {
	Name       string
	Path       string
	BaseBranch string
	BaseCommit string
	// Instructions are the root's AGENTS.md and CLAUDE.md, as they stand on the base commit.
	Instructions []File
	// NestedInstructions are the paths of such files further down, which the agent reads if it needs them.
	NestedInstructions []string
}

// File is a file's path in its repository, and its bytes.
type File struct {
	Path    string
	Content []byte
}

// EarlierStep is what a finished step hands on.
type EarlierStep struct {
	Name    string
	Outcome blueprint.Outcome
	// EarlierRun means that the step ran before the FollowUps arrived.
	EarlierRun bool
	Summary    string
	Results    []Value
	// Output is what a failed command printed.
	Output string
}

func (b Brief) withDefaults() Brief {
	if len(b.Outcomes) == 0 {
		b.Outcomes = []blueprint.Outcome{blueprint.Done}
	}
	return b
}

// outcomeNames lists what the model may finish with.
func (b Brief) outcomeNames() []string {
	var names []string
	for _, outcome := range b.Outcomes {
		names = append(names, string(outcome))
	}
	if !slices.Contains(b.Outcomes, blueprint.Failed) {
		names = append(names, string(blueprint.Failed))
	}
	return names
}
