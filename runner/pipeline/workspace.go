package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/mask"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/repo"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

// maxFetches is how many of a Project's repositories are fetched at once.
const maxFetches = 4

// repository is one of the Session's repositories, open for this Run.
type repository struct {
	*repo.Repo
	name string
	// workspace is the Project's, with the repository's own over it.
	workspace *v1.Workspace
	plan      *workspace.Plan
	// fingerprints holds the answers of inputs, by commit.
	fingerprints map[string]string
}

func (r repository) changed() bool { return r.State().Work != r.State().Base }

func (r *run) repository(name string) repository {
	return r.repos[slices.IndexFunc(r.repos, func(in repository) bool { return in.name == name })]
}

// prepare readies the repositories and the sandbox. What can be found wrong without a model is
// found here, before one is paid.
func (r *run) prepare(ctx context.Context, fresh bool) (err error) {
	if r.gateway, err = r.sessionGateway(); err != nil {
		return err
	}
	r.plans = workspace.Plans(r.lease.Assignment)
	if first := r.graph.Step(r.state.GetProgress().GetStep()).Command; first != nil && first.Workspace == blueprint.WorkspaceSetup {
		return r.openRepositories(ctx, fresh)
	}

	// Only a setup depends on the repositories, so without one the sandbox starts while they are fetched.
	main := r.plans[0]
	var box *sandbox.Sandbox
	group, starting := errgroup.WithContext(ctx)
	if len(main.WithSetup()) == 0 {
		group.Go(func() (err error) {
			box, err = r.startSandbox(starting, main)
			return err
		})
	}
	group.Go(func() error { return r.openRepositories(starting, fresh) })
	if err = group.Wait(); err == nil && box == nil {
		box, err = r.startSandbox(ctx, main)
	}
	if err != nil {
		r.discard(box)
		return err
	}
	if err := r.moveInto(ctx, box, main); err != nil || len(r.lease.GetModels()) == 0 {
		return err
	}
	return r.tryOtherPlans(ctx)
}

// tryOtherPlans finds a broken Workspace now, and not at the Gate that follows an agent's work.
func (r *run) tryOtherPlans(ctx context.Context) error {
	for _, plan := range r.plans[1:] {
		box, err := r.freshSandbox(ctx, plan)
		if broken, ok := errors.AsType[*breakage](err); err != nil && (!ok || !broken.byWork) {
			return err
		}
		r.discard(box)
	}
	return nil
}

func (r *run) openRepositories(ctx context.Context, fresh bool) error {
	r.repos = make([]repository, len(r.lease.GetRemotes()))
	pushed := make([]repo.Synced, len(r.repos))
	group, starting := errgroup.WithContext(ctx)
	group.SetLimit(maxFetches)
	for i, remote := range r.lease.GetRemotes() {
		group.Go(func() (err error) {
			name := remote.GetRepository().GetName()
			opened, err := r.openRepository(starting, remote)
			if err != nil {
				return err
			}
			plan, own := workspace.Find(r.plans, name)
			r.repos[i] = repository{Repo: opened, name: name, workspace: own, plan: plan, fingerprints: map[string]string{}}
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
			r.log.warnAll(repository.Notices())
			r.notes = append(r.notes, repository.Notices()...)
		}
	}
	if message := r.message(); fresh && len(r.lease.GetModels()) > 0 && r.log.masker.String(message) != message {
		r.log.warn("The request contains the value of a secret, which agents will see as %s.", mask.Replacement)
	}
	return nil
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

func (r *run) close() {
	r.discard(r.box)
	if r.gateway != nil {
		r.gateway.Close()
	}
	// A snapshot goes before the one that it was made from, which is then the later used.
	for _, release := range slices.Backward(r.releases) {
		release()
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
