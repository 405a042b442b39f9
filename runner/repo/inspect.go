package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/mask"
)

// ErrUnpublishable marks Inspect's refusals. Their text tells an agent or a person what to do.
var ErrUnpublishable = errors.New("the commits cannot be published")

const (
	holdsSecret  = "a secret"
	holdsMarker  = "conflict markers"
	holdsLink    = "a nested repository, committed as a link"
	holdsLFS     = "content that belongs in Git LFS, committed without its filter"
	holdsNothing = "a Git LFS pointer to content that is nowhere to be found"
)

// inspection gathers, for each thing that must not be published, where it is.
type inspection struct {
	*Repo
	secrets *mask.Masker
	found   map[string][]string
}

func (in *inspection) flag(what, where string) {
	in.found[what] = append(in.found[what], in.secrets.String(where))
}

// Inspect refuses a Head that must not be pushed. It reads every unpublished commit, since a later
// one that deletes a file does not take it out of the history.
func (r *Repo) Inspect(ctx context.Context, secrets *mask.Masker) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	in := &inspection{Repo: r, secrets: secrets, found: map[string][]string{}}
	commits, err := r.unpublished(ctx, r.state)
	if err != nil {
		return err
	}
	if err := in.commits(ctx, commits); err != nil {
		return err
	}
	var faults []string
	for _, what := range slices.Sorted(maps.Keys(in.found)) {
		places := slices.Compact(slices.Sorted(slices.Values(in.found[what])))
		faults = append(faults, fmt.Sprintf("%s: %s", list(places), what))
	}
	if len(faults) > 0 {
		faults = append(faults, fmt.Sprintf("rewrite the commits after %.12s without that", r.state.floor()))
	}
	marked, err := r.git.marked(ctx, r.state.Conflicts, append(commits, r.state.Head)...)
	if err != nil {
		return err
	}
	if files := slices.Concat(slices.Collect(maps.Values(marked))...); len(files) > 0 {
		slices.Sort(files)
		faults = append(faults, fmt.Sprintf("%s: %s; resolve them", secrets.String(list(slices.Compact(files))), holdsMarker))
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrUnpublishable, strings.Join(faults, "; "))
}

func (in *inspection) commits(ctx context.Context, commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	err := in.git.eachObject(ctx, commits, func(id string, _ int64, content *bufio.Reader) error {
		leaks, err := in.secrets.Contains(content)
		if leaks {
			in.flag(holdsSecret, "the message or author of commit "+id[:12])
		}
		return err
	})
	if err != nil {
		return err
	}

	// A blob that is not new to the repository has only been moved or copied.
	blobs := map[string][]change{}
	objects := slices.Concat([]string{"rev-list", "--objects", "--no-object-names", in.state.Head, "--not", in.baseTip}, in.state.floors())
	err = in.git.each(ctx, command(objects...), '\n', func(id string) { blobs[id] = nil })
	if err != nil {
		return err
	}
	changes, err := in.git.changes(ctx, strings.Join(commits, "\n")+"\n")
	if err != nil {
		return err
	}
	for _, c := range changes {
		if c.added() && in.secrets.String(c.path) != c.path {
			in.flag(holdsSecret, "the name "+c.path)
		}
		if c.mode == gitlinkMode && !c.wasLink && !in.isSubmodule(c.path) {
			in.flag(holdsLink, c.path)
		} else if _, isNew := blobs[c.blob]; isNew && c.mode != gitlinkMode {
			blobs[c.blob] = append(blobs[c.blob], c)
		}
	}
	maps.DeleteFunc(blobs, func(_ string, uses []change) bool { return uses == nil })
	return in.contents(ctx, blobs)
}

// isSubmodule reports whether Head has a link at path that can be fetched, as after a move.
func (in *inspection) isSubmodule(path string) bool {
	return slices.ContainsFunc(in.checkedOut(in.state.Head), func(m submodule) bool { return m.path == path })
}

func (in *inspection) contents(ctx context.Context, blobs map[string][]change) error {
	if err := in.largeFiles(ctx, blobs); err != nil {
		return err
	}
	return in.git.eachObject(ctx, slices.Collect(maps.Keys(blobs)), func(id string, size int64, content *bufio.Reader) error {
		head, _ := content.Peek(headSize) // shorter in a small file
		reason := stray(size, head)
		leaks, err := in.secrets.Contains(content)
		for _, c := range blobs[id] {
			if c.added() && reason != "" {
				in.flag(reason, c.path)
			}
			if leaks {
				err = errors.Join(err, in.leak(ctx, c))
			}
		}
		return err
	})
}

// leak flags a file that holds a secret, unless the change only edits other lines of a file that
// held one before, such as a well-known password for tests. A merge adds what no parent has.
func (in *inspection) leak(ctx context.Context, c change) error {
	var heldBefore bool
	err := in.git.eachObject(ctx, c.oldBlobs, func(_ string, _ int64, content *bufio.Reader) error {
		held, err := in.secrets.Contains(content)
		heldBefore = heldBefore || held
		return err
	})
	if err != nil {
		return err
	}
	if heldBefore {
		added, err := in.git.addedLines(ctx, c)
		if err != nil || in.secrets.String(added) == added {
			return err
		}
	}
	in.flag(holdsSecret, c.path)
	return nil
}
