package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	// maxLeft is how many separate files and folders of setup's are remembered.
	maxLeft = 20_000
)

// vacateScript prints what is not the commit's, by the commit's own ignore rules, and removes the rest.
const vacateScript = `cd "$dir"
[ -d .git/devboxes ] || exit 3
rm -f .git/index.lock .git/info/exclude
git read-tree --reset "$1"
git read-tree --reset -u "$1"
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
	base, err := r.atBase(ctx)
	if err != nil {
		return err
	}
	return base.Checkout(ctx, box, false)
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
	vacate := script{purpose: "remove the checkout", text: vacateScript, args: []string{r.state.Base}}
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
		return err
	}
	patterns, err := leftPatterns(splitNUL(string(out)))
	if err != nil || patterns == "" {
		return err
	}
	return box.WriteFile(ctx, leftFile(r.Dir()), strings.NewReader(patterns))
}

// ignorePattern escapes a path for a file of ignore rules, which has no way to write a line's end.
var ignorePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?", "\r", "?")

// leftPatterns reads a status, which has untracked paths before ignored ones. Those are kept too,
// while there is room, since a later commit may move or drop the rule that ignores them.
func leftPatterns(status []string) (string, error) {
	var patterns strings.Builder
	room := maxLeft
	for _, record := range status {
		switch code, path, _ := strings.Cut(record, " "); {
		case code == "??" && room == 0:
			return "", fmt.Errorf("setup left more than %d files and folders that git does not ignore, such as %s: add them to .gitignore", maxLeft, show(path))
		case (code == "??" || code == "!!") && room > 0:
			patterns.WriteString("/" + ignorePattern.Replace(path) + "\n")
			room--
		}
	}
	return patterns.String(), nil
}

// Fingerprint returns a digest of the files of a commit whose paths match, and of every
// submodule's commit.
func (r *Repo) Fingerprint(ctx context.Context, commit string, match func(path string) bool) (string, error) {
	digest := sha256.New()
	err := r.git.each(ctx, command("ls-tree", "-r", "-z", "--end-of-options", commit), 0, func(entry string) {
		if object, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(object, gitlinkMode) || match(path) {
			digest.Write([]byte(entry + "\x00"))
		}
	})
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}
