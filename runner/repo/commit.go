package repo

import (
	"context"
	"path"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// Apart gives the changes under a folder of the repository a commit of their own.
type Apart struct{ Folder, Message string }

// Commit captures, then commits what is uncommitted: what is not apart first, and never nothing. No
// hook runs. It leaves the sandbox at Head on the Session's branch, wherever an agent had taken it.
func (r *Repo) Commit(ctx context.Context, box *sandbox.Sandbox, message string, apart ...Apart) (notices []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.capture(ctx, box)
	if err != nil {
		return nil, err
	}
	next := r.state
	if next.Work != next.Head {
		if next.Head, err = r.git.commitApart(ctx, next.Head, next.Work, message, apart); err != nil {
			return nil, err
		}
		next.Work = next.Head
	}
	if err := r.seal(ctx, &next); err != nil {
		return nil, err
	}
	if s := found.status; s.head != next.Head || s.branch != r.remote.Branch || s.merging+s.rebasing != "" {
		err = r.move(ctx, box, next, found.snapshot)
	}
	return r.fresh(found.notices), err
}

// commitApart commits on head the files of work, a commit or a tree.
func (g git) commitApart(ctx context.Context, head, work, message string, apart []Apart) (string, error) {
	tree, err := g.resolve(ctx, work+"^{tree}")
	if err != nil {
		return "", err
	}
	if len(apart) == 0 {
		return g.commitChange(ctx, tree, message, head)
	}
	last := apart[len(apart)-1]
	rest, err := g.copyPaths(ctx, head, tree, path.Clean(last.Folder)+"/")
	if err != nil {
		return "", err
	}
	if head, err = g.commitApart(ctx, head, rest, message, apart[:len(apart)-1]); err != nil {
		return "", err
	}
	return g.commitChange(ctx, tree, last.Message, head)
}
