package pipeline

import (
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/devboxes/devboxes/internal/agent"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/gateway"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

// maxFailureOutput is how much of a failed command's output later steps see.
const maxFailureOutput = 16 << 10

// shell runs an agent's command, with the Workspace's variables and the Project's secrets.
func (v *visit) shell(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command) (sandbox.Exit, error) {
	settings := v.home.Workspace
	if len(v.scope) > 0 {
		settings = v.scope[0].workspace
	}
	command.Env = slices.Concat(v.env(settings), command.Env)
	return v.exec(ctx, box, v.gateway, command)
}

// exec masks secrets in what a command prints, and adds what the gateway refused it.
func (r *run) exec(ctx context.Context, box *sandbox.Sandbox, way *gateway.Gateway, command sandbox.Command) (sandbox.Exit, error) {
	masked := r.inside.Writer(command.Stdout)
	command.Stdout = masked
	refused := way.Watch()
	exit, err := box.Exec(ctx, command)
	r.explainRefusals(masked, refused())
	return exit, errors.Join(err, masked.Close())
}

// show is exec with the output in the log, and its two ends returned. A sandbox that the command
// has killed for memory is discarded, and is the command's failure.
func (r *run) show(ctx context.Context, log journal, box *sandbox.Sandbox, way *gateway.Gateway, command sandbox.Command) (sandbox.Exit, string, error) {
	kept, shown := agent.NewOutput(maxFailureOutput), newCommandLog(log)
	defer shown.Close()
	command.Stdout = io.MultiWriter(kept, shown)
	exit, err := r.exec(ctx, box, way, command)
	if errors.Is(err, sandbox.ErrOutOfMemory) {
		r.discard(box)
		err = nil
	}
	return exit, kept.String(), err
}

func (r *run) env(w *v1.Workspace) []string {
	return slices.Concat(workspace.Env(w.GetVariables()), secretEnv(r.lease.GetSecrets()), r.placeholders())
}

func secretEnv(secrets []*runnerv1.Secret) (env []string) {
	for _, secret := range secrets {
		env = append(env, secret.GetName()+"="+secret.GetValue())
	}
	return env
}

func (r *run) placeholders() (env []string) {
	for _, credential := range r.lease.GetCredentials() {
		env = append(env, credential.GetSecret().GetName()+"="+placeholder(credential))
	}
	return env
}

var variableName = regexp.MustCompile(`\w+`)

// setupSecrets are those that a setup command names. It runs other people's install scripts with
// every public host open, so it gets no others.
func (r *run) setupSecrets(repositories ...*v1.Repository) []*runnerv1.Secret {
	var words []string
	for _, in := range repositories {
		words = append(words, variableName.FindAllString(in.GetWorkspace().GetSetupCommand(), -1)...)
	}
	return slices.DeleteFunc(slices.Clone(r.lease.GetSecrets()), func(s *runnerv1.Secret) bool { return !slices.Contains(words, s.GetName()) })
}
