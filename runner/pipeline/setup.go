package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/gateway"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

// setup comes by a Plan's snapshot. Its sandboxes may reach any public host, and later Sessions
// inherit their disks, so they get the base commit and nothing that an agent has touched.
type setup struct {
	*run
	log    journal
	plan   *workspace.Plan
	afresh bool
}

// setUp is the step `workspace: setup`.
func (v *visit) setUp(ctx context.Context) (result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, v.step.Command.Timeout, &breakage{
		summary: fmt.Sprintf("setup was killed: its time limit of %s%s", v.step.Command.Timeout, v.raise(sandbox.LimitTime)),
	})
	defer cancel()
	v.clear(&v.main) // it is from the snapshot before
	res := result{outcome: blueprint.Passed, summary: "the Workspace has no packages and no setup command"}
	for _, plan := range v.plans {
		key, err := setup{run: v.run, log: v.log, plan: plan, afresh: true}.snapshot(ctx)
		if err != nil {
			return failedBy(causeOr(ctx, err))
		}
		if key != "" {
			res.summary = ""
		}
	}
	return res, nil
}

// snapshot returns the key that the Plan's sandboxes start from, or "" for the image itself.
func (s setup) snapshot(ctx context.Context) (string, error) {
	packages, commands := s.plan.GetPackages(), s.plan.WithSetup()
	if len(packages)+len(commands) == 0 {
		return "", nil
	}
	spec := s.spec(s.plan)
	image, err := sandbox.Inspect(ctx, s.host.Driver, spec)
	if errors.Is(err, sandbox.ErrNoImages) {
		if len(packages) > 0 && !s.toldOfPackages.Swap(true) {
			s.log.warn("No package is installed, as %v. Its machine must have: %s", err, strings.Join(packages, " "))
		}
		packages = nil
	} else if err != nil {
		return "", s.explainStart(ctx, err)
	}

	inputs := slices.Concat([]string{s.lease.GetOrganizationId(), s.lease.GetProjectId(), image.ID}, packages)
	if len(packages) > 0 {
		if spec.Snapshot, err = s.use(ctx, spec, inputs, s.install); err != nil {
			return "", err
		}
	}
	if len(commands) == 0 {
		return spec.Snapshot, nil
	}
	for _, r := range commands {
		in := s.repository(r.GetName())
		files, err := in.inputs(ctx, r.GetWorkspace(), in.State().Base)
		if err != nil {
			return "", err
		}
		inputs = slices.Concat(inputs, []string{r.GetName(), r.GetUrl(), r.GetWorkspace().GetSetupCommand(), files}, workspace.Env(r.GetWorkspace().GetVariables()))
	}
	return s.use(ctx, spec, inputs, s.runCommands)
}

// A builder works in a sandbox, and returns it to be kept.
type builder func(context.Context, sandbox.Spec, *gateway.Gateway) (*sandbox.Sandbox, error)

// use returns the key of the snapshot of some inputs, and holds that until the Run ends.
func (s setup) use(ctx context.Context, spec sandbox.Spec, inputs []string, build builder) (string, error) {
	key := workspace.Key(inputs...)
	release, err := s.host.Snapshots.Use(ctx, workspace.Recipe{
		Key: key, Afresh: s.afresh,
		Waiting: func() { s.log.note("Waiting for another Run to finish the same setup") },
		Make: func() error {
			started := time.Now()
			way, err := s.setupGateway(s.log)
			if err != nil {
				return err
			}
			defer way.Close()
			spec.Network = way
			box, err := build(ctx, spec, way)
			defer s.discard(box)
			if err == nil {
				err = box.Keep(ctx, key)
			}
			if err == nil {
				s.log.note("Kept as a snapshot, after %s", time.Since(started).Round(100*time.Millisecond))
			}
			return err
		},
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, release)
	return key, err
}

func (s setup) install(ctx context.Context, spec sandbox.Spec, way *gateway.Gateway) (*sandbox.Sandbox, error) {
	spec.Role = sandbox.RoleInstall
	box, err := sandbox.Open(ctx, s.host.Driver, spec)
	if err != nil {
		return nil, s.explainStart(ctx, err)
	}
	s.log.note("Installing packages: %s", strings.Join(s.plan.GetPackages(), " "))
	command := workspace.Install(s.plan.GetPackages())
	command.Env = append(command.Env, s.placeholders()...)
	exit, output, err := s.show(ctx, s.log, box, way, command)
	if err == nil && exit.Code != 0 {
		err = &breakage{output: output, summary: fmt.Sprintf(
			"installing packages %s%s. Their names must be those of the system in %s", exit, s.raise(exit.Limit), s.plan.GetImage())}
	}
	return box, err
}

func (s setup) runCommands(ctx context.Context, spec sandbox.Spec, way *gateway.Gateway) (*sandbox.Sandbox, error) {
	box, err := sandbox.Open(ctx, s.host.Driver, spec)
	if err != nil {
		return nil, s.explainStart(ctx, err)
	}
	for _, repository := range s.repos {
		if err := repository.CheckoutBase(ctx, box); err != nil {
			return box, err
		}
	}
	for _, r := range s.plan.WithSetup() {
		s.log.note("Setting up %s on its base commit: %s", r.GetName(), r.GetWorkspace().GetSetupCommand())
		if err := s.runSetup(ctx, s.log, box, way, r); err != nil {
			return box, err
		}
	}
	for _, repository := range s.repos {
		if err := repository.Vacate(ctx, box); err != nil {
			return box, err
		}
	}
	for _, secret := range s.setupSecrets(s.plan.WithSetup()...) {
		if err := workspace.CheckForSecret(ctx, box, secret.GetName(), secret.GetValue()); err != nil {
			return box, err
		}
	}
	return box, nil
}

// setUpAgain runs setup where the work has changed its inputs. That is under the allowlist, and is not kept.
func (r *run) setUpAgain(ctx context.Context, box *sandbox.Sandbox, plan *workspace.Plan, holds contents) error {
	for _, own := range plan.WithSetup() {
		in := r.repository(own.GetName())
		commit := in.State().Head
		if holds == withWork {
			commit = in.State().Work
		}
		before, err := in.inputs(ctx, own.GetWorkspace(), in.State().Base)
		if err != nil {
			return err
		}
		if now, err := in.inputs(ctx, own.GetWorkspace(), commit); err != nil {
			return err
		} else if now == before {
			continue
		}
		r.log.note("The work changes what %s depends on, so its setup runs again, with only the allowed hosts", in.name)
		err = r.runSetup(ctx, r.log, box, r.gateway, own)
		if broken, ok := errors.AsType[*breakage](err); ok {
			broken.byWork = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runSetup(ctx context.Context, log journal, box *sandbox.Sandbox, way *gateway.Gateway, in *v1.Repository) error {
	text := in.GetWorkspace().GetSetupCommand()
	exit, output, err := r.show(ctx, log, box, way, sandbox.Command{
		Args: []string{"sh", "-ec", text}, Dir: r.repository(in.GetName()).Dir(),
		Env: slices.Concat(workspace.Env(in.GetWorkspace().GetVariables()), secretEnv(r.setupSecrets(in)), r.placeholders()),
	})
	if err != nil || exit.Code == 0 {
		return err
	}
	return &breakage{output: output, summary: fmt.Sprintf("the setup of %s %s%s", in.GetName(), exit, r.adviseSetup(in, exit, output))}
}

// inputs is a digest of the files in a commit that setup depends on.
func (r repository) inputs(ctx context.Context, w *v1.Workspace, commit string) (string, error) {
	if digest, known := r.fingerprints.Load(commit); known {
		return digest.(string), nil
	}
	digest, err := r.Fingerprint(ctx, commit, workspace.Inputs(w))
	if err == nil {
		r.fingerprints.Store(commit, digest)
	}
	return digest, err
}
