package repo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/runner/repo/internal/lfs"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// The two filters do what git-lfs does with no network, in its own store. So an image may have
// git-lfs or not, and an agent's git works as usual either way.
const (
	filterPrelude = `set -e
lfs=.git/lfs
[ -d .git ] || lfs=$(git rev-parse --git-common-dir)/lfs
[ -d "$lfs/tmp" ] || mkdir -p "$lfs/tmp"
input=$lfs/tmp/devboxes.$$
cat >"$input"
pointer() { { read -r line && [ "$line" = '` + lfs.Version + `' ] && IFS=: read -r line oid; } <"$input"; }
locate() { rest=${oid#??}; folder=$lfs/objects/${oid%"$rest"}/${rest%"${rest#??}"}; }
`
	smudgeFilter = filterPrelude + `if pointer && locate && [ -f "$folder/$oid" ]; then cat "$folder/$oid"; else cat "$input"; fi
exec rm "$input"`
	cleanFilter = filterPrelude + `size=$(stat -c %s "$input")
if [ "$size" = 0 ] || { [ "$size" -lt 1024 ] && pointer; }; then cat "$input"; exec rm "$input"; fi
oid=$(sha256sum <"$input")
oid=${oid%% *}
locate
[ -d "$folder" ] || mkdir -p "$folder"
printf '` + lfs.Version + `\noid sha256:%s\nsize %s\n' "$oid" "$size"
exec mv -f "$input" "$folder/$oid"`
)

// filterValue escapes a command first for git's placeholders, then for its configuration file.
var filterValue = strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`, "\n", `\n`)

// lfsConfig ends the .git/config of a checkout that uses LFS. A merge must not mix two pointers.
func lfsConfig() string {
	return fmt.Sprintf(`[filter "lfs"]
	clean = "%s"
	smudge = "%s"
	required = true
[merge "lfs"]
	driver = false
[lfs]
	skipDownloadErrors = true
`, filterValue.Replace(cleanFilter), filterValue.Replace(smudgeFilter))
}

// filterAttributes turns filters off, since the programs that they name would need the network or
// a key. With LFS, it does so for the files that git would call changed from the start.
func (r *Repo) filterAttributes(s State) string {
	if r.lfs == nil {
		return "* -filter\n"
	}
	var lines strings.Builder
	for _, file := range r.plainFiles(s) {
		fmt.Fprintf(&lines, "\"/%s\" -filter\n", literalPattern.Replace(file))
	}
	return lines.String()
}

// plainFiles returns, sorted, the files that people committed past LFS.
func (r *Repo) plainFiles(s State) (files []string) {
	for _, commit := range s.floors() {
		files = append(files, r.supplies[commit].plain...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

const absentScript = `cd "$GIT_DIR"
while read -r object; do [ -f "$object" ] || echo "$object"; done
`

// copyContent fills the sandbox's LFS store with what the commits of s need.
func (r *Repo) copyContent(ctx context.Context, box *sandbox.Sandbox, s State, fresh bool) error {
	files := map[string]string{}
	var names strings.Builder
	for _, commit := range s.commits() {
		for _, p := range r.supplies[commit].content {
			if files[p.Path()] == "" {
				files[p.Path()] = r.lfs.held.File(p)
				names.WriteString(p.Path() + "\n")
			}
		}
	}
	if fresh || len(files) == 0 {
		return r.copyFiles(ctx, box, files)
	}
	out, err := r.inside(ctx, box, script{purpose: "list the LFS files", text: absentScript, stdin: strings.NewReader(names.String())})
	if err != nil {
		return err
	}
	absent := map[string]string{}
	for name := range strings.FieldsSeq(string(out)) {
		if file, ok := files[name]; ok {
			absent[name] = file
		}
	}
	return r.copyFiles(ctx, box, absent)
}

// pardonLFS spares the strays that their attributes put in LFS, where such files belong, if a
// checkpoint can hold them.
func (r *Repo) pardonLFS(ctx context.Context, box *sandbox.Sandbox, strays map[string]string, candidates []string) error {
	if r.lfs == nil || len(candidates) == 0 {
		return nil
	}
	out, err := r.inside(ctx, box, script{
		purpose: "read the new files", text: `cd "$dir"; git check-attr -z --stdin filter`, stdin: strings.NewReader(joinNUL(candidates)),
	})
	for answer := range slices.Chunk(strings.Split(string(out), "\x00"), 3) {
		if len(answer) == 3 && answer[2] == "lfs" {
			delete(strays, answer[0])
		}
	}
	return err
}
