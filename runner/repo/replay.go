package repo

import (
	"context"
	"strings"
)

// maxReplayed is how many commits are replayed one by one. More become one.
const maxReplayed = 100

// replay moves what s has after the commit from onto another commit.
func (r *Repo) replay(ctx context.Context, s *State, synced *Synced, from, onto string) (err error) {
	if from != onto {
		conflicts, err := r.transplant(ctx, s, from, onto)
		if err != nil {
			return err
		}
		s.addConflicts(conflicts)
		synced.Conflicts = showAll(conflicts)
	}
	s.Base, err = r.baseOf(ctx, s.Head, s.Base)
	return err
}

// transplant copies commits while they apply cleanly, then the rest as one. If that conflicts too,
// the rest joins the uncommitted work, unless it merges the base branch, which takes a commit.
func (r *Repo) transplant(ctx context.Context, s *State, from, onto string) ([]string, error) {
	commits, err := r.git.line(ctx, from, s.Head)
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		copied, err := r.pick(ctx, from, commit, onto)
		if err != nil {
			return nil, err
		}
		if copied == "" {
			break
		}
		from, onto = commit, copied
	}
	if from != s.Head {
		copied, err := r.pick(ctx, from, s.Head, onto)
		if err != nil {
			return nil, err
		}
		if copied != "" {
			from, onto = s.Head, copied
		}
	}

	tree, conflicts, err := r.git.apply(ctx, from, s.Work, onto)
	if err != nil {
		return nil, err
	}
	if s.Head, err = r.recordMerge(ctx, onto, s.Work, tree, "Merge "+s.BaseBranch); err != nil {
		return nil, err
	}
	s.Work, err = r.git.commitChange(ctx, tree, workMessage, s.Head)
	return conflicts, err
}

// pick commits the change between from and to on onto, with the message of to. It returns onto
// if that has the change already, and "" if they conflict.
func (r *Repo) pick(ctx context.Context, from, to, onto string) (string, error) {
	tree, conflicts, err := r.git.apply(ctx, from, to, onto)
	if err != nil || len(conflicts) > 0 {
		return "", err
	}
	message, err := r.git.text(ctx, command("log", "-1", "--format=%B", to))
	if err != nil {
		return "", err
	}
	if merge, err := r.recordMerge(ctx, onto, to, tree, message); err != nil || merge != onto {
		return merge, err
	}
	return r.git.commitChange(ctx, tree, message, onto)
}

// line returns the commits after from up to to, oldest first, if they are a short straight line.
func (g git) line(ctx context.Context, from, to string) ([]string, error) {
	out, err := g.text(ctx, command("rev-list", "--reverse", "--topo-order", "--parents", to, "^"+from))
	if err != nil {
		return nil, err
	}
	var commits []string
	for entry := range strings.Lines(out) {
		commit, parents, _ := strings.Cut(strings.TrimSpace(entry), " ")
		if parents != from || len(commits) == maxReplayed {
			return nil, nil
		}
		commits, from = append(commits, commit), commit
	}
	return commits, nil
}
