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

// serveInside starts the others, which may be programs in the repositories.
func (r *run) serveInside(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan) error {
	for _, service := range plan.GetServices() {
		if service.GetImage() != "" {
			continue
		}
		if err := r.serve(ctx, box, plan, service); err != nil {
			if broken, ok := errors.AsType[*breakage](err); ok {
				broken.byWork = slices.ContainsFunc(r.repos, repository.changed)
			}
			return err
		}
	}
	return nil
}

func (r *run) serve(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan, s *v1.Service) error {
	started, output := time.Now(), &serviceOutput{kept: agent.NewOutput(maxFailureOutput)}
	service := sandbox.Service{
		Command: s.GetCommand(), Env: workspace.Env(s.GetVariables()), Dir: dirOf(r.repos),
		Port: uint16(s.GetPort()), Ready: s.GetReadyCommand(), Output: output,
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
		return &breakage{summary: fmt.Sprintf("the service %s %s; `devboxes workspace show %s` shows how it is set", s.GetName(), unready.Why, r.lease.GetProject()), output: output.String()}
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
