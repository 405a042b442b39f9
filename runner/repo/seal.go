package repo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxSealed is how many unpublished commits may need rewriting, which takes a process for each.
	maxSealed = 1000
	// maxCommit bounds one of them: its message, in effect.
	maxCommit = 1 << 20
)

// seal rewrites the unpublished commits of s as they are to be pushed: signed, and with each
// resolved file in place of its conflict markers. It changes neither the files of Head nor of Work.
func (r *Repo) seal(ctx context.Context, s *State) error {
	if r.remote.Signer == nil && len(s.Conflicts) == 0 {
		return nil
	}
	ids, err := r.unpublished(ctx, *s)
	if err != nil || len(ids) == 0 {
		return err
	}
	if len(ids) > maxSealed {
		return fmt.Errorf("the work has %d commits to push, and the limit is %d: squash them", len(ids), maxSealed)
	}
	marked, err := r.git.marked(ctx, s.Conflicts, ids...)
	if err != nil {
		return err
	}
	se := sealing{Repo: r, head: s.Head, marked: marked, copies: map[string]string{}, mended: map[string]string{}}
	err = r.git.eachObject(ctx, ids, func(id string, size int64, content *bufio.Reader) error {
		if size > maxCommit {
			return fmt.Errorf("the message of commit %.12s is over the limit of %d MiB: shorten it", id, maxCommit>>20)
		}
		text, err := io.ReadAll(content)
		if err == nil {
			se.copies[id], err = se.copy(ctx, id, string(text))
		}
		return err
	})
	head := se.copies[s.Head]
	if err != nil || head == s.Head {
		return err
	}
	work := head
	if s.Work != s.Head {
		work, err = r.git.commit(ctx, s.Work+"^{tree}", workMessage, head)
	}
	s.Head, s.Work = head, work
	return err
}

// unpublished returns the commits that a push of s would add, each after its parents.
func (r *Repo) unpublished(ctx context.Context, s State) ([]string, error) {
	out, err := r.git.text(ctx, command(slices.Concat([]string{"rev-list", "--reverse", "--topo-order", s.Head, "--not", r.baseTip}, s.floors())...))
	return strings.Fields(out), err
}

// sealing is one pass over the unpublished commits. Its maps are by the original commit.
type sealing struct {
	*Repo
	head   string
	marked map[string][]string // files with conflict markers
	copies map[string]string
	mended map[string]string // the tree of a copy that has other files than the original
}

// copy returns the commit to push in place of id, which is id itself if that will do.
func (se sealing) copy(ctx context.Context, id, text string) (_ string, err error) {
	original := parseCommit(text)
	c := original
	resolved := slices.DeleteFunc(slices.Clone(se.marked[id]), func(file string) bool { return slices.Contains(se.marked[se.head], file) })
	if len(resolved) > 0 {
		if c.tree, err = se.git.copyPaths(ctx, se.head, c.tree, resolved...); err != nil {
			return "", err
		}
		se.mended[id] = c.tree
	}
	if len(c.parents) == 1 && se.mended[c.parents[0]] == c.tree {
		se.mended[id] = c.tree
		return se.copies[c.parents[0]], nil // it did nothing but resolve
	}
	c.parents = slices.Clone(c.parents)
	for i, parent := range c.parents {
		if copied, ok := se.copies[parent]; ok {
			c.parents[i] = copied
		}
	}
	if c.String() != original.String() {
		c.signature = ""
	}
	before := original.String()
	if se.remote.Signer != nil {
		if err := c.sign(se.remote.Signer, se.git.author); err != nil {
			return "", err
		}
		before = text // a signature covers the headers that a copy drops
	}
	if c.String() == before {
		return id, nil
	}
	return se.git.writeCommit(ctx, c)
}
