package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// putBackScript makes the files those of a commit of work, and prints what else there is, by that
// commit's own ignore rules. It is given the submodules that only setup can have checked out, whose
// files stay.
const putBackScript = `[ -d "$GIT_DIR/devboxes" ] || exit 3
cd "$dir"
head=$1 work=$2; shift 2
for sub; do rm -rf "./$sub/.git"; done
rm -f .git/index.lock .git/info/exclude
git read-tree --reset "$head"
git read-tree --reset -u "$work"
git -c core.excludesFile=/dev/null status --porcelain -z --no-renames --untracked-files=all --ignored=matching --ignore-submodules
`

const vacateScript = `cd "$dir"
git read-tree --reset -u ` + emptyTree + `
rm -rf .git
`

// CheckoutBase is Checkout for a sandbox that other Sessions will start from: it shows Base, and
// holds nothing of this Session.
func (r *Repo) CheckoutBase(ctx context.Context, box *sandbox.Sandbox) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	base, err := r.atBase(ctx)
	if err != nil {
		return err
	}
	return base.install(ctx, box, base.state, true)
}

// atBase returns r as a Session that has done nothing would see it.
func (r *Repo) atBase(ctx context.Context) (_ *Repo, err error) {
	base, s := *r, r.state
	base.remote.Branch = "devboxes/setup"
	base.state = State{BaseBranch: s.BaseBranch, Base: s.Base, Head: s.Base, Work: s.Base}
	if s.Head != s.Base {
		base.attributes, err = r.sandboxAttributes(ctx, s.Base)
	}
	return &base, err
}

// Behind reports whether the base branch has moved on from the commit that the work is built on.
func (r *Repo) Behind() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.baseTip != r.state.Base
}

// Vacate takes out of a sandbox all that CheckoutBase put there, changed or not, and leaves what
// setup added. A later Checkout on that disk ignores what was left, so it is never committed.
func (r *Repo) Vacate(ctx context.Context, box *sandbox.Sandbox) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	base, err := r.atBase(ctx)
	if err != nil {
		return err
	}
	_, err = base.putBack(ctx, box, func(in *Repo) error {
		_, err := in.inside(ctx, box, script{purpose: "remove the checkout", text: vacateScript})
		return err
	})
	return err
}

// Restore undoes what setup or a service has done to a Checkout that nothing else has touched. What
// they added stays and is ignored, so none of it is taken for the Session's work.
func (r *Repo) Restore(ctx context.Context, box *sandbox.Sandbox, withWork bool) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	shown := *r
	if !withWork {
		shown.state.Work = shown.state.Head
	}
	_, err := shown.putBack(ctx, box, func(in *Repo) error {
		_, err := in.inside(ctx, box, script{purpose: "restore the checkout", text: `cat "$1" >"$GIT_DIR/info/exclude"`, args: []string{leftFile(in.Dir())}})
		if err != nil {
			return err
		}
		return in.place(ctx, box, in.state, snapshot{}, false)
	})
	return err
}

// putBack restores the files of r and of each submodule, records what else is there, and calls
// then. It returns what is left, submodules included: a later commit may make one a plain folder.
func (r *Repo) putBack(ctx context.Context, box *sandbox.Sandbox, then func(*Repo) error) (left leftovers, err error) {
	var unmanaged []string
	for _, m := range r.supplies[r.state.Work].submodules {
		if m.repo == nil && fs.ValidPath(m.path) && len(unmanaged) < maxSubmodules {
			unmanaged = append(unmanaged, m.path)
		}
	}
	putBack := script{purpose: "put the files back after setup", text: putBackScript, args: append([]string{r.state.Head, r.state.Work}, unmanaged...)}
	out, err := r.inside(ctx, box, putBack)
	if exitedWith(err, exitNoGit) {
		if err = r.replaceGitFolder(ctx, box); err == nil {
			out, err = r.inside(ctx, box, putBack)
		}
	}
	if err != nil {
		return left, err
	}
	if left, err = r.readLeftovers(ctx, string(out)); err != nil {
		return left, err
	}
	for _, path := range unmanaged {
		left.ignored = append(left.ignored, path+"/")
	}
	for _, m := range r.checkedOut(r.state.Work) {
		inner, err := m.repo.putBack(ctx, box, then)
		if err != nil {
			return left, err
		}
		for _, path := range inner.paths() {
			left.ignored = append(left.ignored, m.path+"/"+path)
		}
	}
	if err := box.WriteFile(ctx, leftFile(r.Dir()), left.patterns()); err != nil {
		return left, err
	}
	return left, then(r)
}

// Fingerprint returns a digest of the files of a commit whose paths match, and of every
// submodule's commit. It also changes when a submodule or LFS content that was lacking can be had.
func (r *Repo) Fingerprint(ctx context.Context, commit string, match func(path string) bool) (string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	digest := sha256.New()
	fmt.Fprintln(digest, len(r.supplies[commit].notices))
	err := r.git.eachEntry(ctx, commit, func(e entry) {
		if e.mode == gitlinkMode || match(e.path) {
			fmt.Fprintf(digest, "%s %s %s\x00", e.mode, e.object, e.path)
		}
	})
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}
