package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	// maxLeft is how many separate files and folders of setup's are remembered.
	maxLeft = 20_000
)

// vacateScript prints what is not the commit's, by the commit's own ignore rules, and removes the rest.
// It is given the submodules that only setup can have checked out, whose files stay.
const vacateScript = `[ -d "$GIT_DIR/devboxes" ] || exit 3
cd "$dir"
commit=$1; shift
for sub; do rm -rf "./$sub/.git"; done
rm -f .git/index.lock .git/info/exclude
git read-tree --reset "$commit"
git read-tree --reset -u "$commit"
git -c core.excludesFile=/dev/null status --porcelain -z --no-renames --untracked-files=normal --ignored=matching --ignore-submodules
git read-tree --reset -u ` + emptyTree + `
rm -rf .git
`

// leftFile holds the patterns of what setup left in a checkout. It lies outside, so that it
// outlasts the git folder.
func leftFile(dir string) string {
	return fmt.Sprintf("%s/.devboxes-setup/%.8x", sandbox.Workspace, sha256.Sum256([]byte(dir)))
}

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

// Vacate takes out of a sandbox all that CheckoutBase put there, changed or not, and leaves what
// setup added. A later Checkout on that disk ignores what was left, so it is never committed.
func (r *Repo) Vacate(ctx context.Context, box *sandbox.Sandbox) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, err := r.vacate(ctx, box)
	return err
}

// vacate returns what is left, submodules included: a later commit may make one a plain folder.
func (r *Repo) vacate(ctx context.Context, box *sandbox.Sandbox) (left leftovers, err error) {
	vacate := script{purpose: "remove the checkout", text: vacateScript, args: []string{r.state.Base}}
	for _, m := range r.supplies[r.state.Base].submodules {
		if m.repo == nil && fs.ValidPath(m.path) && len(vacate.args) <= maxSubmodules {
			vacate.args = append(vacate.args, m.path)
		}
	}
	out, err := r.inside(ctx, box, vacate)
	if exitedWith(err, exitNoGit) {
		var base *Repo
		if base, err = r.atBase(ctx); err == nil {
			err = base.replaceGitFolder(ctx, box)
		}
		if err == nil {
			out, err = r.inside(ctx, box, vacate)
		}
	}
	if err != nil {
		return left, err
	}
	for _, record := range splitNUL(string(out)) {
		switch code, path, _ := strings.Cut(record, " "); code {
		case "??":
			left.untracked = append(left.untracked, path)
		case "!!":
			left.ignored = append(left.ignored, path)
		}
	}
	if len(left.untracked) > maxLeft {
		return left, fmt.Errorf("setup left more than %d files and folders that git does not ignore, such as %s: add them to .gitignore", maxLeft, r.showPath(left.untracked[maxLeft]))
	}
	for _, path := range vacate.args[1:] {
		left.ignored = append(left.ignored, path+"/")
	}
	for _, m := range r.checkedOut(r.state.Base) {
		inner, err := m.repo.vacate(ctx, box)
		if err != nil {
			return left, err
		}
		for _, path := range inner.paths() {
			left.ignored = append(left.ignored, m.path+"/"+path)
		}
	}
	var patterns strings.Builder
	for _, path := range left.paths() {
		patterns.WriteString("/" + ignorePattern.Replace(path) + "\n")
	}
	return left, box.WriteFile(ctx, leftFile(r.Dir()), strings.NewReader(patterns.String()))
}

// ignorePattern escapes a path for a file of ignore rules, which has no way to write a line's end.
var ignorePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?", "\r", "?")

// leftovers are the files and whole folders that setup added to a checkout.
type leftovers struct{ untracked, ignored []string }

// paths includes the ignored ones while there is room, since a later commit may drop their rule.
func (l leftovers) paths() []string {
	all := slices.Concat(l.untracked, l.ignored)
	return all[:min(len(all), maxLeft)]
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
