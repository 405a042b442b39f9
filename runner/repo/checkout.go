package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// sandboxConfig is a checkout's .git/config. It names no remote, since there is no network.
const sandboxConfig = `[core]
	repositoryFormatVersion = 0
	bare = false
	autocrlf = false
	logAllRefUpdates = true
[gc]
	auto = 0
[user]
	name = ` + authorName + `
	email = ` + authorEmail + `
`

// placeScript finishes the git folder, ends whatever operation an agent left unfinished, and
// moves refs, index and files. The folder .git/devboxes marks a checkout as ours.
const placeScript = `cd "$dir"
config=$1 branch=$2 refs=$3 head=$4 work=$5 present=$6 pack=$7 left=$8
if [ -d .git/devboxes ]; then
	(cd .git && rm -rf index.lock rebase-merge rebase-apply sequencer MERGE_* REBASE_HEAD CHERRY_PICK_HEAD REVERT_HEAD)
else
	mkdir -p .git/refs .git/info .git/devboxes
	printf %s "$config" >.git/config
	if [ -f "$left" ]; then cat "$left" >.git/info/exclude; fi
fi
echo "ref: $branch" >.git/HEAD
while IFS= read -r line && [ -n "$line" ]; do printf '%s\n' "$line"; done >.git/info/attributes
if [ "$pack" = true ]; then git index-pack --stdin --fix-thin >/dev/null; fi
printf %s "$refs" | git update-ref --stdin
if [ "$present" != "$work" ]; then
	if [ -n "$present" ]; then git read-tree --reset "$present"; fi
	git read-tree --reset -u "$work"
	if [ "$head" = "$work" ]; then exit; fi
	# Work at an ignored path stays staged, or the next capture would miss it.
	git ls-files -z --stage --ignored --exclude-standard --cached >.git/devboxes/ignored
	git read-tree --reset "$head"
	if [ -s .git/devboxes/ignored ]; then git update-index -z --index-info <.git/devboxes/ignored; fi
else
	git read-tree --reset "$head"
fi
`

// Checkout puts the repository at Dir in a new sandbox, on the Session's branch and with its full
// history. With withWork, uncommitted work is there as uncommitted; without, the files are Head's.
// Dir may hold what Vacate left.
func (r *Repo) Checkout(ctx context.Context, box *sandbox.Sandbox, withWork bool) error {
	state := r.state
	if !withWork {
		state.Work = state.Head
	}
	if err := r.copyHistory(ctx, box); err != nil {
		return err
	}
	return r.place(ctx, box, state, snapshot{})
}

// copyHistory sends the mirror's packs with their indexes, so neither side has to compute any.
func (r *Repo) copyHistory(ctx context.Context, box *sandbox.Sandbox) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for name := range r.history.Files {
		group.Go(func() error {
			file, err := os.Open(filepath.Join(r.git.dir, name))
			if err != nil {
				return err
			}
			defer file.Close()
			return box.WriteFile(ctx, r.Dir()+"/.git/"+name, file)
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("cannot copy the repository into the sandbox: %w", err)
	}
	return nil
}

// place makes the checkout show s. Present is what the sandbox has: its files are left alone if
// they are already right, and files that are not in it are left alone in any case.
func (r *Repo) place(ctx context.Context, box *sandbox.Sandbox, s State, present snapshot) error {
	have := []string{r.history.Tip}
	if present.commit != "" {
		have = append(have, present.commit)
	}
	want := slices.DeleteFunc([]string{s.Work, r.baseTip}, func(id string) bool { return slices.Contains(have, id) })

	var stdin io.Reader = strings.NewReader(r.attributes + "\n")
	if len(want) > 0 {
		pack, err := r.packFile(ctx, want, have)
		if err != nil {
			return err
		}
		defer pack.Close()
		stdin = io.MultiReader(stdin, pack)
	}

	refs := "update " + branchRef(r.remote.Branch) + " " + s.Head + "\n" +
		"update " + branchRef(s.BaseBranch) + " " + s.Base + "\n" +
		"update " + trackingRef(s.BaseBranch) + " " + r.baseTip + "\n"
	if s.Pushed != "" {
		refs += "update " + trackingRef(r.remote.Branch) + " " + s.Pushed + "\n"
	}
	files := present.tree
	if files != "" {
		tree, err := r.git.resolve(ctx, s.Work+"^{tree}")
		if err != nil {
			return err
		}
		if tree == files {
			files = s.Work
		}
	}
	args := []string{sandboxConfig, branchRef(r.remote.Branch), refs, s.Head, s.Work, files, strconv.FormatBool(len(want) > 0), leftFile(r.Dir())}
	_, err := r.inside(ctx, box, script{purpose: "check out the repository", text: placeScript, args: args, stdin: stdin})
	return err
}

// packFile returns a pack in a file with no name. What people pushed may be of any size.
func (r *Repo) packFile(ctx context.Context, want, have []string) (*os.File, error) {
	file, err := os.CreateTemp(r.git.dir, "pack")
	if err != nil {
		return nil, err
	}
	c := packObjects(want, have)
	c.stdout = file
	err = errors.Join(os.Remove(file.Name()), r.git.run(ctx, c))
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
