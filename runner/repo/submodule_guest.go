package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// evictScript removes a submodule's tracked files and its git folder, and prints a line, unless it
// is at the commit given.
const evictScript = `if cd "$dir" 2>/dev/null && [ -d .git/devboxes ]; then
	read -r placed <.git/devboxes/placed
	if [ "$placed" = "$1" ] && [ "$(git rev-parse HEAD)" = "$1" ]; then exit; fi
	rm -f .git/index.lock
	git read-tree --reset -u ` + emptyTree + `
fi
rm -rf "$GIT_DIR"
echo evicted
`

// untouchedScript prints those of the folders that are submodules still at the commit where we put them.
const untouchedScript = `cd "$dir"
for sub; do
	export GIT_DIR="$dir/$sub/.git"
	if [ ! -f "$GIT_DIR/devboxes/placed" ]; then continue; fi
	read -r placed <"$GIT_DIR/devboxes/placed"
	if [ "$(git rev-parse HEAD)" = "$placed" ]; then printf '%s\0' "$sub"; fi
done
`

// checkedOut returns the submodules of a commit that sandboxes get.
func (r *Repo) checkedOut(commit string) []submodule {
	return slices.DeleteFunc(slices.Clone(r.supplies[commit].submodules), func(m submodule) bool { return m.repo == nil })
}

// evict takes a submodule out of a sandbox, unless it is at the commit keep.
func (r *Repo) evict(ctx context.Context, box *sandbox.Sandbox, keep string) (evicted bool, err error) {
	out, err := r.inside(ctx, box, script{purpose: "update a submodule", text: evictScript, args: []string{keep}})
	return len(out) > 0, err
}

// dropSubmodules removes those of old that have no place among next. Git would leave their files.
func dropSubmodules(ctx context.Context, box *sandbox.Sandbox, old, next []submodule) error {
	for _, m := range old {
		var kept []submodule
		at := slices.IndexFunc(next, func(n submodule) bool { return n.path == m.path })
		if at >= 0 {
			kept = next[at].repo.checkedOut(next[at].commit)
		}
		err := dropSubmodules(ctx, box, m.repo.checkedOut(m.commit), kept)
		if err == nil && at < 0 {
			_, err = m.repo.evict(ctx, box, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// placeSubmodules checks out each submodule of a commit that the sandbox does not have as recorded.
func (r *Repo) placeSubmodules(ctx context.Context, box *sandbox.Sandbox, commit string, fresh bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxFetches)
	for _, m := range r.checkedOut(commit) {
		group.Go(func() error {
			if !fresh {
				if evicted, err := m.repo.evict(ctx, box, m.commit); !evicted {
					return err
				}
			}
			return m.repo.install(ctx, box, m.repo.state, fresh)
		})
	}
	return group.Wait()
}

// settleSubmodules takes out of a status what is only git's way of leaving a submodule's folder
// behind when a merge or reset moves or removes its link. That is no change of an agent's.
func (r *Repo) settleSubmodules(ctx context.Context, box *sandbox.Sandbox, s *status) error {
	suspects := slices.Clone(s.moved)
	for _, path := range s.untracked {
		if dir, ok := strings.CutSuffix(path, "/"); ok && r.survey.hasSubmodules {
			suspects = append(suspects, dir)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	out, err := r.inside(ctx, box, script{purpose: "list the changes", text: untouchedScript, args: suspects[:min(len(suspects), maxSubmodules)]})
	for _, dir := range splitNUL(string(out)) {
		s.untouched[dir+"/"] = true
	}
	for _, dir := range s.moved {
		if !s.untouched[dir+"/"] {
			s.modified = append(s.modified, dir)
		}
	}
	return err
}

// keepLinksFetchable puts back each link that an agent moved to a commit which the submodule's
// remote lacks, since nobody could check that out.
func (r *Repo) keepLinksFetchable(ctx context.Context, next *State) (notices []string, err error) {
	var restored []entry
	for _, m := range r.supplies[next.Work].submodules {
		if !errors.Is(m.err, errNoCommit) || r.link(next.Base, m.path) == m.commit {
			continue
		}
		if before := r.link(r.state.Work, m.path); before != "" && before != m.commit {
			restored = append(restored, entry{gitlinkMode, before, m.path})
			notices = append(notices, editsNotKept(m.path))
		}
	}
	if len(restored) == 0 {
		return nil, nil
	}
	tree, err := r.git.replace(ctx, next.Work, restored)
	if err != nil {
		return nil, err
	}
	if next.Work, err = r.git.commitChange(ctx, tree, workMessage, next.Head); err != nil {
		return nil, err
	}
	return notices, r.gather(ctx, *next, true)
}

// link returns the commit that another records for a submodule, or "".
func (r *Repo) link(commit, path string) string {
	for _, m := range r.supplies[commit].submodules {
		if m.path == path {
			return m.commit
		}
	}
	return ""
}

// submoduleNotices says what a capture of s leaves out.
func (s status) submoduleNotices() (notices []string) {
	for _, path := range s.edited {
		notices = append(notices, editsNotKept(path))
	}
	for _, path := range s.untracked {
		if s.untouched[path] && !slices.Contains(s.linked, strings.TrimSuffix(path, "/")) {
			notices = append(notices, fmt.Sprintf("%s is a submodule with no link, and is not kept: `git add` it, or delete its .git to keep plain files.", show(path)))
		}
	}
	return notices
}

func editsNotKept(path string) string {
	return fmt.Sprintf("Changes inside the submodule %s are not kept: make them in its own repository, then move the link.", show(path))
}
