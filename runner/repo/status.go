package repo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	gitlinkMode = "160000"
	exitNoGit   = 3
	exitNoDir   = 4
)

// statusScript also starts the private index that later scripts change. Git replaces an index
// and never writes to one, so a link is a copy.
const statusScript = `cd "$dir" || exit 4
[ -d .git/devboxes ] || exit 3
note() { if [ -f ".git/$2" ]; then read -r id <".git/$2"; printf '# %s %s\0' "$1" "$id"; fi; }
note merging MERGE_HEAD
note stopped REBASE_HEAD
note rebasing rebase-merge/orig-head
note rebasing rebase-apply/orig-head
git status --porcelain=v2 -z --branch --no-renames --untracked-files=all --ignore-submodules=none
rm -f .git/devboxes/index .git/devboxes/index.lock
if [ -f .git/index ]; then ln .git/index .git/devboxes/index; fi
`

// status is what a sandbox says of its checkout.
type status struct {
	head, branch string // head is empty on a branch with no commits
	merging      string // the other side of an unfinished merge
	// An unfinished rebase of the commit rebasing has got as far as the commit stopped.
	rebasing, stopped string

	dirty     bool
	modified  []string // differ from the index
	deleted   []string // are in the index alone
	unmerged  []string
	staged    []string        // are in the index and not in head
	untracked []string        // a nested repository ends in a slash
	lost      map[string]bool // the blobs of deleted files

	edited    []string        // submodules with changes inside
	moved     []string        // submodules at another commit than the index has
	linked    []string        // submodules at a new path of the index
	untouched map[string]bool // submodules as the Runner placed them, each ending in a slash
}

func (r *Repo) status(ctx context.Context, box *sandbox.Sandbox) (status, error) {
	out, err := r.inside(ctx, box, script{purpose: "list the changes", text: statusScript})
	if exitedWith(err, exitNoDir) {
		err = fmt.Errorf("%s was deleted in the sandbox; the work up to the last checkpoint is kept", r.Dir())
	}
	if err != nil {
		return status{}, err
	}
	s, err := parseStatus(string(out))
	if err == nil {
		err = r.settleSubmodules(ctx, box, &s)
	}
	return s, err
}

var errBadStatus = errors.New("the sandbox's git gave a status that cannot be read")

func parseStatus(out string) (status, error) {
	s := status{lost: map[string]bool{}, untouched: map[string]bool{}}
	for _, record := range splitNUL(out) {
		kind, rest, _ := strings.Cut(record, " ")
		s.dirty = s.dirty || kind != "#"
		switch fields := strings.SplitN(rest, " ", 10); {
		case kind == "#" && len(fields) > 1:
			s.header(fields[0], fields[1])
		case kind == "?":
			s.untracked = append(s.untracked, rest)
		case kind == "u" && len(fields) == 10:
			s.unmerged = append(s.unmerged, fields[9])
		case kind == "1" && len(fields) >= 8 && len(fields[0]) == 2:
			s.change(fields[0], fields[1], fields[4], fields[5], strings.Join(fields[7:], " "))
		default:
			return s, errBadStatus
		}
	}
	return s, nil
}

func (s *status) header(name, value string) {
	if name == "branch.head" {
		s.branch = value
	}
	if !objectID.MatchString(value) {
		return
	}
	switch name {
	case "branch.oid":
		s.head = value
	case "merging":
		s.merging = value
	case "rebasing":
		s.rebasing = value
	case "stopped":
		s.stopped = value
	}
}

// change sorts a tracked path by its two-letter code: the index against head, then the file
// against the index. A submodule has letters of its own for its commit, its changes and new files.
func (s *status) change(code, inside, fileMode, headBlob, path string) {
	if strings.Contains(code, "D") {
		s.lost[headBlob] = true
	}
	added := strings.Contains(code, "A")
	if !added && strings.ContainsAny(inside, "MU") {
		s.edited = append(s.edited, path)
	}
	switch {
	case code[1] == 'D':
		s.deleted = append(s.deleted, path)
	case added && fileMode == gitlinkMode:
		s.untracked, s.linked = append(s.untracked, path+"/"), append(s.linked, path)
	case added:
		s.staged = append(s.staged, path)
	case code[1] == 'M' && fileMode == gitlinkMode:
		if strings.Contains(inside, "C") {
			s.moved = append(s.moved, path)
		}
	case code[1] != '.':
		s.modified = append(s.modified, path)
	}
}
