package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

// sandbox returns the sandbox for work on every repository.
func (r *run) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	return r.workIn(ctx, r.plans[0])
}

// workIn returns the Run's own sandbox, replacing one that has died or is of another Plan. The work
// in that one must have been captured.
func (r *run) workIn(ctx context.Context, plan *workspace.Plan) (_ *sandbox.Sandbox, err error) {
	if r.box != nil && r.plan == plan {
		return r.box, nil
	}
	r.discard(r.box)
	box, err := r.startSandbox(ctx, plan)
	if err != nil {
		return nil, err
	}
	return box, r.moveInto(ctx, box, plan)
}

// moveInto makes a new sandbox the Run's own. What the work so far has broken is left for an agent to mend.
func (r *run) moveInto(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan) error {
	err := r.furnish(ctx, box, plan, true)
	if broken, ok := errors.AsType[*breakage](err); ok && broken.byWork {
		r.log.warn("The work so far has broken the Workspace: %s", broken.summary)
		r.notes, err = append(r.notes, "The work so far has broken the Workspace: "+paragraphs(broken.summary, broken.output)), nil
	}
	if err != nil {
		r.discard(box)
		return err
	}
	r.box, r.plan = box, plan
	return nil
}

// freshSandbox returns a sandbox that holds the Session's commits, and nothing else of its work.
func (r *run) freshSandbox(ctx context.Context, plan *workspace.Plan) (*sandbox.Sandbox, error) {
	box, err := r.startSandbox(ctx, plan)
	if err != nil {
		return nil, err
	}
	if err := r.furnish(ctx, box, plan, false); err != nil {
		r.discard(box)
		return nil, err
	}
	return box, nil
}

// startSandbox needs the repositories only if the Plan has a setup.
func (r *run) startSandbox(ctx context.Context, plan *workspace.Plan) (_ *sandbox.Sandbox, err error) {
	spec := r.spec(plan)
	if spec.Snapshot, err = (setup{run: r, log: r.log, plan: plan}).snapshot(ctx); err != nil {
		return nil, err
	}
	spec.Network = r.gateway
	for _, service := range plan.GetServices() {
		spec.Aliases = append(spec.Aliases, service.GetName())
	}
	box, err := sandbox.Open(ctx, r.host.Driver, spec)
	return box, r.explainStart(ctx, err)
}

// furnish gives a new sandbox the repositories, their dependencies and the services.
func (r *run) furnish(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan, withWork bool) error {
	// Neither stops the other, as a sandbox whose setup has failed may still be worked in.
	var services errgroup.Group
	services.Go(func() error { return r.serveBeside(ctx, box, plan) })
	var err error
	for _, repository := range r.repos {
		if err == nil {
			err = repository.Checkout(ctx, box, withWork)
		}
	}
	if err == nil {
		err = r.setUpAgain(ctx, box, plan, withWork)
	}
	if err == nil {
		err = r.serveInside(ctx, box, plan)
	}
	if failed := services.Wait(); failed != nil {
		return failed
	}
	return err
}

func (r *run) spec(plan *workspace.Plan) sandbox.Spec {
	return sandbox.Spec{
		Image: plan.GetImage(), Login: r.login,
		Limits:   sandbox.Limits{Memory: plan.GetMemoryBytes(), CPUs: plan.GetCpus(), Processes: int(plan.GetProcesses())},
		Warn:     func(line string) { r.log.warn("%s", line) },
		Progress: func(line string) { r.log.note("%s", line) },
	}
}

// login also checks the registry's address. One that cannot be resolved from here is left to the
// daemon, which may have a proxy or a mirror.
func (r *run) login(ctx context.Context, registry string) (sandbox.Login, error) {
	_, err := r.host.Egress.Resolve(ctx, (&url.URL{Host: registry}).Hostname())
	if _, refused := errors.AsType[*egress.RefusedError](err); refused {
		return sandbox.Login{}, err
	}
	for _, login := range r.lease.GetLogins() {
		if login.GetRegistry() == registry {
			return sandbox.Login{Username: login.GetUsername(), Password: login.GetPassword()}, nil
		}
	}
	return sandbox.Login{}, nil
}

// explainStart tells a fault of the image from one of the machine.
func (r *run) explainStart(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if _, bad := errors.AsType[sandbox.ImageError](err); bad {
		return fmt.Errorf("%w. To choose another: `devboxes project update %s --image IMAGE`", err, r.lease.GetProject())
	}
	if unfit := r.host.Driver.Check(ctx); unfit != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errUnfit, unfit)
	}
	return fmt.Errorf("the sandbox did not start: %w", err)
}

func (r *run) discard(box *sandbox.Sandbox) {
	if box == nil {
		return
	}
	if box == r.box {
		r.box = nil
	}
	if err := box.Close(); err != nil {
		r.log.warn("A sandbox could not be removed; the Runner sweeps it when it next starts: %v", err)
	}
}
