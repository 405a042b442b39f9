package detect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/devboxes/devboxes/internal/giturl"
)

// maxListingBytes holds MaxEntries of the longest names.
const maxListingBytes = MaxEntries * 400

// Folder returns the tip of a branch, or of HEAD if that is empty, of the git repository in a
// folder, bare or not. Its errors are fit to show to a user of this machine.
func Folder(ctx context.Context, dir, branch string) (Source, error) {
	ref := "HEAD"
	if branch != "" {
		if err := giturl.ValidBranch(branch); err != nil {
			return nil, err
		}
		ref = "refs/heads/" + branch
	}
	f := &folder{dir: dir}
	out, err := f.git(ctx, headBytes, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		if branch == "" {
			return nil, fmt.Errorf("%s has no commits: make one first", dir)
		}
		return nil, fmt.Errorf("%s has no branch %s: commit to it, or choose another base branch", dir, branch)
	} else if err != nil {
		return nil, err
	}
	f.commit = strings.TrimSpace(string(out))
	return f, nil
}

type folder struct{ dir, commit string }

func (f *folder) List(ctx context.Context, id string) ([]Entry, error) {
	out, err := f.git(ctx, maxListingBytes, "ls-tree", "--long", "-z", cmp.Or(id, f.commit))
	var entries []Entry
	for line := range strings.SplitSeq(string(out), "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64) // a folder has none
			entries = append(entries, Entry{Name: name, ID: fields[2], Mode: GitMode(fields[0]), Size: size})
		}
	}
	if len(out) == maxListingBytes {
		return entries[:max(0, len(entries)-1)], ErrPartial // the last may be cut
	}
	return entries, err
}

func (f *folder) Read(ctx context.Context, id string, limit int) ([]byte, error) {
	return f.git(ctx, limit, "cat-file", "blob", id)
}

// git returns up to limit bytes of a command's output. The commands in use read only objects, so no
// hook, filter or monitor runs. A partial clone would fetch what it lacks, by a program that its
// configuration can name, so every protocol is refused.
func (f *folder) git(ctx context.Context, limit int, args ...string) ([]byte, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", f.dir, "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LC_ALL=C", // HOME for the user's safe.directory
		"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(f.dir),
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s needs git, which did not start (%w): install it", f.dir, err)
	}
	out, _ := io.ReadAll(io.LimitReader(stdout, int64(limit))) // Wait reports a failure
	if len(out) == limit {
		stop()
	}
	if err := cmd.Wait(); err != nil && len(out) < limit {
		cause, _, _ := strings.Cut(strings.TrimPrefix(stderr.String(), "fatal: "), "\n")
		return nil, fmt.Errorf("git cannot read %s (%.200q, %w): check that it is the root of a repository that this user owns", f.dir, cause, err)
	}
	return out, nil
}
