package repo

import (
	"context"
	"strconv"
)

// MergeBase merges the base branch, as Sync last fetched it, into the Session's work. Call it
// before any Checkout. Commits counts those that it brought in.
//
// After a conflict the merge has markers, so Inspect refuses it. Once they are resolved, Commit
// makes the resolution part of the merge.
func (r *Repo) MergeBase(ctx context.Context) (synced Synced, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.state
	count, err := r.git.text(ctx, command("rev-list", "--count", r.baseTip, "--not", next.Head))
	if err != nil {
		return Synced{}, err
	}
	if synced.Commits, _ = strconv.Atoi(count); synced.Commits > 0 {
		if synced.Conflicts, err = r.merge(ctx, &next); err != nil {
			return Synced{}, err
		}
	}
	next.Base = r.baseTip
	if err := r.seal(ctx, &next); err != nil {
		return Synced{}, err
	}
	if r.attributes, err = r.sandboxAttributes(ctx, next.Head); err != nil {
		return Synced{}, err
	}
	if err := r.move(ctx, nil, next, snapshot{}); err != nil {
		return Synced{}, err
	}
	synced.Notices = r.fresh(r.lacking())
	return synced, nil
}

// merge makes the Session's change on the files of the base branch. Unlike git merge, that leaves
// out what a force-push has removed from there.
func (r *Repo) merge(ctx context.Context, s *State) (conflicts []string, err error) {
	from, err := r.baseOf(ctx, s.Head, s.Base)
	if err != nil {
		return nil, err
	}
	tree, paths, err := r.git.apply(ctx, from, s.Head, r.baseTip)
	if err != nil {
		return nil, err
	}
	s.addConflicts(paths)
	head := r.baseTip
	if behind, err := r.git.descends(ctx, r.baseTip, s.Head); err != nil {
		return nil, err
	} else if !behind {
		if head, err = r.git.commit(ctx, tree, "Merge "+s.BaseBranch, s.Head, r.baseTip); err != nil {
			return nil, err
		}
	}
	if s.Work != s.Head {
		if tree, paths, err = r.git.apply(ctx, from, s.Work, r.baseTip); err != nil {
			return nil, err
		}
		s.addConflicts(paths)
	}
	s.Head = head
	s.Work, err = r.git.commitChange(ctx, tree, workMessage, head)
	return showAll(paths), err
}
