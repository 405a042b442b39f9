package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/agent"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

// serviceFolders is where the services with no image start, so that their logs and data stay out of the work.
const serviceFolders = "/tmp/devboxes-services/"

// serveBeside starts the services that have an image, all at once.
func (r *run) serveBeside(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range plan.GetServices() {
		if service.GetImage() != "" {
			group.Go(func() error { return r.serve(ctx, box, plan, service) })
		}
	}
	return group.Wait()
}

// serveInside starts the others, which may be programs in the repositories, and write there.
func (r *run) serveInside(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan, holds contents) (err error) {
	inside := slices.DeleteFunc(slices.Clone(plan.GetServices()), func(s *v1.Service) bool { return s.GetImage() != "" })
	if len(inside) == 0 {
		return nil
	}
	for _, service := range inside {
		if err = r.serve(ctx, box, plan, service); err != nil {
			break
		}
	}
	if broken, ok := errors.AsType[*breakage](err); ok {
		broken.byWork = slices.ContainsFunc(r.repos, repository.changed)
	}
	return r.restore(ctx, box, holds, err)
}

func (r *run) serve(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan, s *v1.Service) error {
	started, output := time.Now(), &serviceOutput{kept: agent.NewOutput(maxFailureOutput)}
	service := sandbox.Service{
		Command: s.GetCommand(), Env: workspace.Env(s.GetVariables()), Dir: serviceFolders + s.GetName(),
		Port: uint16(s.GetPort()), Ready: s.GetReadyCommand(), Output: output,
		Waiting: func(lacking string) { r.log.note("Waiting for the service %s: %s", s.GetName(), lacking) },
		Stopped: func(why error) {
			r.log.warn("%s", paragraphs(fmt.Sprintf("The service %s has stopped: %v", s.GetName(), why), lastLines(output.String())))
		},
	}
	if s.GetImage() == "" {
		service.Env = slices.Concat(workspace.Env(plan.GetVariables()), service.Env)
	} else {
		service.Spec = r.spec(plan)
		service.Spec.Image, service.Spec.Limits.Memory = s.GetImage(), s.GetMemoryBytes()
	}

	err := box.Serve(ctx, service)
	_, badImage := errors.AsType[sandbox.ImageError](err)
	switch unready, failed := errors.AsType[*sandbox.ServiceError](err); {
	case err == nil:
		r.log.note("The service %s is ready, after %s", s.GetName(), time.Since(started).Round(100*time.Millisecond))
		return nil
	case errors.Is(err, sandbox.ErrNoImages):
		return fmt.Errorf("the service %s has an image, and %w: use a Runner on Docker, or give the service a command and no image", s.GetName(), err)
	case badImage:
		return fmt.Errorf("the service %s: %w", s.GetName(), err)
	case failed:
		r.log.add(&v1.Event{Kind: &v1.Event_Output{Output: &v1.Output{Text: output.String()}}})
		return &breakage{summary: fmt.Sprintf("the service %s %s%s", s.GetName(), unready.Why, r.adviseService(s, output.String())), output: output.String()}
	}
	return r.explainStart(ctx, err)
}

// serviceOutput can be read while its service writes.
type serviceOutput struct {
	mu   sync.Mutex
	kept *agent.Output
}

func (o *serviceOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.Write(p)
}

func (o *serviceOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.String()
}
