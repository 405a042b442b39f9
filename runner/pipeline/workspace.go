package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/mask"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/runner/repo"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// maxFetches is how many of a Project's repositories are fetched at once.
const maxFetches = 4

// repository is one of the Session's repositories, open for this Run.
type repository struct {
	*repo.Repo
	name string
}

// prepare fetches the repositories while the sandbox starts. What can be found wrong without a
// model is found here, before one is paid.
func (r *run) prepare(ctx context.Context, fresh bool) error {
	if err := r.openGateway(); err != nil {
		return err
	}
	r.repos = make([]repository, len(r.lease.GetRemotes()))
	pushed := make([]repo.Synced, len(r.repos))
	group, starting := errgroup.WithContext(ctx)
	group.SetLimit(1 + maxFetches)
	group.Go(func() (err error) {
		r.box, err = r.startSandbox(starting)
		return err
	})
	for i, remote := range r.lease.GetRemotes() {
		group.Go(func() (err error) {
			if r.repos[i], err = r.openRepository(starting, remote); err != nil {
				return err
			}
			// Within a Run, files must not shift under a step; its publish brings in the rest.
			if err = r.checkPublishing(starting, r.repos[i]); err == nil && fresh && r.lease.GetHasCheckpoint() {
				pushed[i], err = r.repos[i].Sync(starting, nil)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, repository := range r.repos {
		r.tellOfPushes(r.log, repository, pushed[i])
		if s := repository.State(); fresh {
			r.log.note("%s is based on %s at %.7s", repository.name, s.BaseBranch, s.Base)
			r.log.warnAll(repository.Unsupported())
			r.notes = append(r.notes, repository.Unsupported()...)
		}
	}
	if message := r.message(); fresh && len(r.lease.GetModels()) > 0 && r.log.masker.String(message) != message {
		r.log.warn("The request contains the value of a secret, which agents will see as %s.", mask.Replacement)
	}
	return r.checkout(ctx, r.box, true)
}

func (r *run) openRepository(ctx context.Context, remote *runnerv1.Remote) (repository, error) {
	name := remote.GetRepository().GetName()
	url, err := giturl.Parse(remote.GetRepository().GetUrl())
	if err != nil {
		return repository{}, err
	}
	opened, err := r.host.Repositories.Open(ctx, repo.Remote{
		Tenant: r.lease.GetOrganizationId(), Project: r.lease.GetProject(), Name: name, URL: url,
		Username: remote.GetUsername(), Token: remote.GetToken(),
		BaseBranch: remote.GetRepository().GetBaseBranch(), Branch: r.lease.GetBranch(),
	}, r.savedState(name))
	if err != nil {
		return repository{}, err
	}
	return repository{Repo: opened, name: name}, nil
}

// checkPublishing keeps a model from being paid for work that could not be published.
func (r *run) checkPublishing(ctx context.Context, in repository) error {
	if len(r.lease.GetModels()) == 0 || !slices.ContainsFunc(r.graph.Steps, func(step *blueprint.Step) bool { return step.Publish != nil }) {
		return nil
	}
	err := in.CheckPush(ctx)
	if err == nil {
		err = r.lease.CheckForge(ctx, in.name)
	}
	if err != nil && len(r.repos) > 1 && ctx.Err() == nil {
		r.log.warn("A change to %s could not be published: %v", in.name, err) // it may be there only to be read
		return nil
	}
	return err
}

func (r *run) tellOfPushes(log journal, in repository, synced repo.Synced) {
	log.warnAll(synced.Notices)
	if synced.Commits > 0 {
		note := fmt.Sprintf("People pushed %s to the branch in %s; the work goes on from there.", count(synced.Commits, "commit"), in.name)
		log.note("%s", note)
		r.notes = append(r.notes, note)
	}
	if len(synced.Conflicts) > 0 {
		note := "What people pushed conflicts with unpublished work in: " + strings.Join(synced.Conflicts, ", ")
		log.warn("%s", note)
		r.notes = append(r.notes, note) // a binary or deleted file has no markers to show it
	}
}

func (r *run) startSandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	w := r.lease.GetWorkspace()
	box, err := sandbox.Open(ctx, r.host.Driver, sandbox.Spec{
		Image:    w.GetImage(),
		Limits:   sandbox.Limits{Memory: w.GetMemoryBytes(), CPUs: w.GetCpus(), Processes: int(w.GetProcesses())},
		Network:  r.gateway,
		Warn:     func(line string) { r.log.warn("%s", line) },
		Progress: func(line string) { r.log.note("%s", line) },
	})
	if _, bad := errors.AsType[sandbox.ImageError](err); bad {
		return nil, fmt.Errorf("%w. To choose another: `devboxes project update %s --image IMAGE`", err, r.lease.GetProject())
	}
	if err == nil {
		return box, nil
	}
	if unfit := r.host.Driver.Check(ctx); unfit != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", errUnfit, unfit)
	}
	return nil, fmt.Errorf("the sandbox did not start: %w", err)
}

func (r *run) checkout(ctx context.Context, box *sandbox.Sandbox, withWork bool) error {
	for _, repository := range r.repos {
		if err := repository.Checkout(ctx, box, withWork); err != nil {
			return err
		}
	}
	return nil
}

// newSandbox returns a sandbox that holds the Session's commits and, withWork, what is uncommitted.
func (r *run) newSandbox(ctx context.Context, withWork bool) (*sandbox.Sandbox, error) {
	box, err := r.startSandbox(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.checkout(ctx, box, withWork); err != nil {
		r.discard(box)
		return nil, err
	}
	return box, nil
}

// sandbox returns the Run's own sandbox, replacing one that has died.
func (r *run) sandbox(ctx context.Context) (_ *sandbox.Sandbox, err error) {
	if r.box == nil {
		r.box, err = r.newSandbox(ctx, true)
	}
	return r.box, err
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

func (r *run) close() {
	r.discard(r.box)
	if r.gateway != nil {
		r.gateway.Close()
	}
	for _, repository := range r.repos {
		if repository.Repo != nil {
			_ = repository.Close() // what stays is swept at the next start
		}
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
