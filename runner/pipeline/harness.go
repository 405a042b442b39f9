package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/runner/harness"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const restartedNote = "This step was interrupted, and you are starting it again with no memory of the first attempt. " +
	"Its changes to the repositories were kept, so read `git status` and the diff before you go on."

// harness has another maker's program do an agent step.
func (v *visit) harness(ctx context.Context, m *runnerv1.Model, box *sandbox.Sandbox, brief agent.Brief) (agent.Report, error) {
	// The program's conversation is not kept. An empty transcript marks the files as half done.
	if v.transcript() != nil {
		v.log.note("The harness starts again on the files of its last checkpoint, in a new sandbox")
		brief.Notes = append(brief.Notes, restartedNote)
	}
	v.setTranscript(&runnerv1.Transcript{Model: modelName(m)})

	saved := time.Now()
	return harness.Run(ctx, harness.Config{
		Harness: v.step.Agent.Harness, Agent: v.agentConfig(m, agentSandbox{visit: v, box: box}), Endpoint: v.endpoint(m),
		Sandbox: harnessSandbox{Sandbox: box, visit: v}, Mount: v.gateway.Mount, Cache: v.host.Harnesses,
		Checkpoint: func() { v.saveMidway(ctx, &saved, func() {}) },
	}, brief)
}

// harnessSandbox runs a harness with the Project's variables and secrets.
type harnessSandbox struct {
	*sandbox.Sandbox
	visit *visit
}

func (s harnessSandbox) Exec(ctx context.Context, command sandbox.Command) (sandbox.Exit, error) {
	if command.Stderr == nil {
		return s.visit.shell(ctx, s.Sandbox, command)
	}
	stderr := s.visit.inside.Writer(command.Stderr)
	command.Stderr = stderr
	exit, err := s.visit.shell(ctx, s.Sandbox, command)
	return exit, errors.Join(err, stderr.Close())
}
