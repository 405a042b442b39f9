package repo

import (
	"bytes"
	"context"
	"strings"
)

func (g git) resolve(ctx context.Context, name string) (string, error) {
	return g.text(ctx, command("rev-parse", "--verify", "--end-of-options", name))
}

func (g git) has(ctx context.Context, commit string) bool {
	_, err := g.resolve(ctx, commit+"^{commit}")
	return err == nil
}

// descends reports whether commit is ancestor or comes after it.
func (g git) descends(ctx context.Context, commit, ancestor string) (bool, error) {
	if commit == ancestor {
		return true, nil
	}
	err := g.run(ctx, command("merge-base", "--is-ancestor", ancestor, commit))
	if answeredNo(err) {
		return false, nil
	}
	return err == nil, err
}

// fork returns the last commit that a and b share, or "" if they share none.
func (g git) fork(ctx context.Context, a, b string) (string, error) {
	id, err := g.text(ctx, command("merge-base", a, b))
	if answeredNo(err) {
		return "", nil
	}
	return id, err
}

func (g git) commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	c := command("commit-tree", tree).input(strings.TrimSpace(message) + "\n")
	for _, parent := range parents {
		c.args = append(c.args, "-p", parent)
	}
	return g.text(ctx, c)
}

// commitChange is commit, except that it returns parent if that has the tree already.
func (g git) commitChange(ctx context.Context, tree, message, parent string) (string, error) {
	if old, err := g.resolve(ctx, parent+"^{tree}"); err != nil || old == tree {
		return parent, err
	}
	return g.commit(ctx, tree, message, parent)
}

// apply makes the change between from and to on the files of onto, and returns the tree. Where
// the two conflict the tree has markers; in a binary file it has the change.
func (g git) apply(ctx context.Context, from, to, onto string) (tree string, conflicts []string, err error) {
	// Git takes the merge base from history and the markers' labels from names, so supply both.
	const ours, theirs = "session", "branch"
	for name, side := range map[string]string{ours: to, theirs: onto} {
		id, err := g.commit(ctx, side+"^{tree}", name, from)
		if err != nil {
			return "", nil, err
		}
		if err := g.run(ctx, command("update-ref", "refs/"+name, id)); err != nil {
			return "", nil, err
		}
	}
	out, err := g.text(ctx, command("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs))
	if fields := splitNUL(out); len(fields) > 0 && (err == nil || answeredNo(err)) {
		tree, err = g.preferPointers(ctx, fields[0], to, fields[1:])
		return tree, fields[1:], err
	}
	return "", nil, err
}

// packObjects writes what a repository that has the commits in have lacks of those in want.
func packObjects(want, have []string) call {
	c := command("pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--threads=1", "--stdout")
	return c.input(strings.Join(want, "\n") + "\n^" + strings.Join(have, "\n^") + "\n")
}

// admit adds an untrusted pack, if every object is well formed and all that it points to exists.
func (g git) admit(ctx context.Context, pack []byte) error {
	c := command("index-pack", "--stdin", "--strict", "--fix-thin", "--threads=1")
	c.stdin = bytes.NewReader(pack)
	return g.run(ctx, c)
}
