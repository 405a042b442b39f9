package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// taskbox reports whether the Run has no repository. Only its commands get a sandbox.
func (r *run) taskbox() bool { return len(r.lease.GetRemotes()) == 0 }

func (v *visit) taskboxAgent(ctx context.Context) (agent.Report, error) {
	brief, err := v.brief(ctx)
	if err != nil {
		return agent.Report{}, err
	}
	files := attachments{}
	for _, file := range v.lease.GetAttachments() {
		files[attachmentPath(file)] = file.GetContent()
	}
	brief.Taskbox, brief.WorkDir, brief.Attachments = true, attachmentFolder, slices.Sorted(maps.Keys(files))
	return v.builtIn(ctx, v.model(), files, brief)
}

// attachments stand in for a sandbox, by path, where an agent only reads.
type attachments map[string][]byte

func (a attachments) ReadFile(_ context.Context, path string, _ int64) ([]byte, error) {
	if content, found := a[path]; found {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

func (attachments) WriteFile(context.Context, string, []byte) error { return errors.ErrUnsupported }

// Shell is only the agent's check that its sandbox lives.
func (attachments) Shell(context.Context, string, time.Duration, io.Writer) (agent.Exit, error) {
	return agent.Exit{Code: 1}, nil
}

// taskboxCommand runs a command in a sandbox of its own, since no checkpoint could keep its files.
func (v *visit) taskboxCommand(ctx context.Context) (result, error) {
	defer v.clear(v.desk)
	box, err := v.sandbox(ctx)
	if err != nil {
		return result{}, err
	}
	exit, output, err := v.show(ctx, v.log, box, v.gateway, sandbox.Command{
		Args: []string{"sh", "-c", v.step.Command.Run}, Dir: sandbox.Workspace, Timeout: v.step.Command.Timeout, Env: v.commandEnv(v.home.Workspace),
	})
	if exit.Code != 0 {
		return result{outcome: blueprint.Failed, summary: fmt.Sprintf("the command %s%s", exit, v.advise(exit, output)), output: output}, err
	}
	return result{outcome: blueprint.Passed}, err
}
