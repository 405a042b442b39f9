package repo

import (
	"context"
	"fmt"
	"slices"
)

// adopt derives the next State from a snapshot. An agent's commits are kept if they build on what
// is published. If not, its files are kept as a change on top of that.
func (r *Repo) adopt(ctx context.Context, s status, taken snapshot) (next State, notices []string, err error) {
	next = r.state
	next.addConflicts(s.unmerged)
	tree := taken.tree
	if s.rebasing != "" && s.stopped != "" {
		// The files lack the commits that the rebase had yet to reach.
		var conflicts []string
		if tree, conflicts, err = r.git.apply(ctx, s.stopped, s.rebasing, taken.commit); err != nil {
			return next, nil, err
		}
		next.addConflicts(conflicts)
	}
	switch {
	case s.merging+s.rebasing != "":
		notices = append(notices, "A merge or rebase was left unfinished. Its files are kept, with any conflict markers.")
	case s.branch != r.remote.Branch:
		notices = append(notices, fmt.Sprintf("The checkout was left on %.100s. Its files are kept as the Session's work.", show(s.branch)))
	}

	if next.Head, err = r.acceptHead(ctx, s.head); err != nil {
		return next, nil, err
	}
	if next.Head == "" {
		next.Head = next.floor()
		notices = append(notices, "Commits that were already published were rewritten or dropped. They stay, and the files are kept as a change on top.")
	}

	if r.baseTip != next.Base || next.Head != r.state.Head {
		if next.Head, err = r.recordMerge(ctx, next.Head, taken.commit, tree, "Merge "+next.BaseBranch); err != nil {
			return next, nil, err
		}
	}
	if next.Base, err = r.baseOf(ctx, next.Head, next.Base); err != nil {
		return next, nil, err
	}
	if kept, err := r.keepMerge(ctx, &next, tree); err != nil {
		return next, nil, err
	} else if !kept {
		notices = append(notices, fmt.Sprintf("The merge of %s was undone.", next.BaseBranch))
	}
	next.Work, err = r.git.commitChange(ctx, tree, workMessage, next.Head)
	return next, notices, err
}

// acceptHead returns the commit that a sandbox named, or "" if it would rewrite history.
func (r *Repo) acceptHead(ctx context.Context, named string) (string, error) {
	if named == "" || named == r.state.Head {
		return named, nil
	}
	head, err := r.git.resolve(ctx, named+"^{commit}")
	if err != nil {
		return "", err
	}
	if builds, err := r.git.descends(ctx, head, r.state.floor()); !builds {
		return "", err
	}
	return head, nil
}

// recordMerge returns head, unless source has commits of the base branch that head lacks. Then it
// commits tree as their merge, or else their changes would count as the Session's.
func (r *Repo) recordMerge(ctx context.Context, head, source, tree, message string) (string, error) {
	upstream, err := r.git.fork(ctx, source, r.baseTip)
	if err != nil || upstream == "" {
		return head, err
	}
	if merged, err := r.git.descends(ctx, head, upstream); err != nil || merged {
		return head, err
	}
	return r.git.commit(ctx, tree, message, head, upstream)
}

// keepMerge commits again a merge of the base branch that next has lost. After git reset --soft,
// unlike --hard, most of the files that it changed still differ from what is published.
func (r *Repo) keepMerge(ctx context.Context, next *State, tree string) (kept bool, err error) {
	merged := r.state.Base
	if next.Base == merged {
		return true, nil
	}
	if kept, err := r.git.descends(ctx, next.Head, merged); err != nil || kept {
		return kept, err
	}
	brought, err := r.git.changed(ctx, next.Base, merged)
	if err != nil {
		return false, err
	}
	differing, err := r.git.changed(ctx, next.floor(), tree)
	if err != nil {
		return false, err
	}
	slices.Sort(differing)
	var stayed int
	for _, path := range brought {
		if _, differs := slices.BinarySearch(differing, path); differs {
			stayed++
		}
	}
	if stayed <= len(brought)/2 {
		return false, nil
	}
	next.Base = merged
	next.Head, err = r.git.commit(ctx, tree, "Merge "+next.BaseBranch, next.Head, merged)
	return true, err
}

// baseOf returns the commit of the base branch that head is built on, given that it was old.
func (r *Repo) baseOf(ctx context.Context, head, old string) (string, error) {
	onOld, err := r.git.descends(ctx, head, old)
	if err != nil || onOld && old == r.baseTip {
		return old, err
	}
	fork, err := r.git.fork(ctx, head, r.baseTip)
	switch {
	case err != nil:
		return "", err
	case !onOld && fork == "":
		return "", fmt.Errorf("%s shares no history with %s: reset the branch to a commit that does, or delete it", r.remote.Branch, r.remote.BaseBranch)
	case !onOld:
		return fork, nil
	case fork == "":
		return old, nil
	}
	// A fork before old means that the base branch was force-pushed, and old is still the truth.
	if before, err := r.git.descends(ctx, old, fork); err != nil || before {
		return old, err
	}
	return fork, nil
}
