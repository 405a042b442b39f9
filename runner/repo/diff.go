package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxDiff is the most of a diff that Diff returns.
const MaxDiff = 2 << 20

// Stat is the size of a change. A binary file counts as a file with no lines.
type Stat struct{ Files, Added, Removed int }

func (r *Repo) compare(options ...string) call {
	return command(append(append([]string{"diff-tree", "-r"}, options...), r.state.Base, r.state.Work)...)
}

// Diff returns the Session's change, committed or not, as a patch. Past MaxDiff it is cut, and its
// last line says so. It is neither masked nor always valid UTF-8.
func (r *Repo) Diff(ctx context.Context) ([]byte, error) {
	if r.state.Work == r.state.Base {
		return nil, nil
	}
	notice := fmt.Sprintf("[The diff is cut here, at its limit of %d MiB.]\n", MaxDiff>>20)
	patch, err := r.git.read(ctx, r.compare("--patch", "--find-renames"), MaxDiff-len(notice))
	if errors.Is(err, errTooLarge) {
		// A whole line, because half of a secret would get past a mask.
		return append(patch[:bytes.LastIndexByte(patch, '\n')+1], notice...), nil
	}
	return patch, err
}

// Changed returns the paths that the Session added, changed or deleted, exactly as git has them.
// A renamed file appears under both names.
func (r *Repo) Changed(ctx context.Context) ([]string, error) {
	return r.ChangedSince(ctx, r.state.Base)
}

// ChangedSince is Changed from an earlier State's Work, which this Repo must have had or restored.
func (r *Repo) ChangedSince(ctx context.Context, commit string) ([]string, error) {
	if commit == r.state.Work {
		return nil, nil
	}
	if !objectID.MatchString(commit) {
		return nil, fmt.Errorf("%.50q is not a commit", commit)
	}
	out, err := r.git.read(ctx, command("diff-tree", "-r", "-z", "--name-only", commit, r.state.Work), maxOutput)
	return splitNUL(string(out)), err
}

// Stat measures the whole change, however much of it Diff shows.
func (r *Repo) Stat(ctx context.Context) (Stat, error) {
	var stat Stat
	err := r.git.each(ctx, r.compare("--numstat", "--find-renames"), '\n', func(line string) {
		columns := strings.Split(line, "\t")
		added, _ := strconv.Atoi(columns[0])
		removed, _ := strconv.Atoi(columns[1])
		stat = Stat{stat.Files + 1, stat.Added + added, stat.Removed + removed}
	})
	return stat, err
}
