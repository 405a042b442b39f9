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
[submodule]
	active = .
`

// placeScript finishes the git folder, ends whatever operation an agent left unfinished, and
// moves refs, index and files. The folder .git/devboxes marks a checkout as ours.
const placeScript = `cd "$dir"
config=$1 position=$2 refs=$3 head=$4 work=$5 present=$6 pack=$7 left=$8
if [ -d .git/devboxes ]; then
	(cd .git && rm -rf index.lock rebase-merge rebase-apply sequencer MERGE_* REBASE_HEAD CHERRY_PICK_HEAD REVERT_HEAD)
else
	mkdir -p .git/refs .git/info .git/devboxes
	printf %s "$config" >.git/config
	if [ -f "$left" ]; then cat "$left" >.git/info/exclude; fi
fi
echo "$position" >.git/HEAD
echo "$head" >.git/devboxes/placed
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
	r.mu.RLock()
	defer r.mu.RUnlock()
	state := r.state
	if !withWork {
		state.Work = state.Head
	}
	return r.install(ctx, box, state, true)
}

// install checks s out in a folder with no git folder. With fresh, its submodules have none either.
func (r *Repo) install(ctx context.Context, box *sandbox.Sandbox, s State, fresh bool) error {
	if err := r.copyHistory(ctx, box); err != nil {
		return err
	}
	return r.place(ctx, box, s, snapshot{}, fresh)
}

// copyHistory sends the mirror's packs with their indexes, so neither side has to compute any.
func (r *Repo) copyHistory(ctx context.Context, box *sandbox.Sandbox) error {
	files := map[string]string{}
	for name := range r.history.Files {
		files[name] = filepath.Join(r.git.dir, name)
	}
	return r.copyFiles(ctx, box, files)
}

// copyFiles sends files of this machine, given by their names in the checkout's git folder.
func (r *Repo) copyFiles(ctx context.Context, box *sandbox.Sandbox, files map[string]string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for name, source := range files {
		group.Go(func() error {
			file, err := os.Open(source)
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
func (r *Repo) place(ctx context.Context, box *sandbox.Sandbox, s State, present snapshot, fresh bool) error {
	if err := r.copyContent(ctx, box, s, fresh); err != nil {
		return err
	}
	have := []string{r.history.Tip}
	if present.commit != "" {
		have = append(have, present.commit)
	}
	want := slices.DeleteFunc([]string{s.Work, r.baseTip}, func(id string) bool { return slices.Contains(have, id) })

	var stdin io.Reader = strings.NewReader(r.filterAttributes(s) + r.attributes + "\n")
	if len(want) > 0 {
		pack, err := r.packFile(ctx, want, have)
		if err != nil {
			return err
		}
		defer pack.Close()
		stdin = io.MultiReader(stdin, pack)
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
	config := sandboxConfig + r.git.author.config()
	if r.lfs != nil {
		config += lfsConfig()
	}
	position, refs := r.refs(s)
	args := []string{config, position, refs, s.Head, s.Work, files, strconv.FormatBool(len(want) > 0), leftFile(r.Dir())}
	if _, err := r.inside(ctx, box, script{purpose: "check out the repository", text: placeScript, args: args, stdin: stdin}); err != nil {
		return err
	}
	return r.placeSubmodules(ctx, box, s.Work, fresh)
}

// refs returns a checkout's HEAD, and its other refs for git update-ref. A submodule is on no branch.
func (r *Repo) refs(s State) (head, updates string) {
	if r.within != "" {
		return s.Head, ""
	}
	updates = "update " + branchRef(r.remote.Branch) + " " + s.Head + "\n" +
		"update " + branchRef(s.BaseBranch) + " " + s.Base + "\n" +
		"update " + trackingRef(s.BaseBranch) + " " + r.baseTip + "\n"
	if s.Pushed != "" {
		updates += "update " + trackingRef(r.remote.Branch) + " " + s.Pushed + "\n"
	}
	return "ref: " + branchRef(r.remote.Branch), updates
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
