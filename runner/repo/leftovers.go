package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// maxLeft is how many separate files and folders of setup's are remembered.
	maxLeft = 20_000
	// maxLeftApart is how many are named one by one in a folder that setup made. Git tries each on every file.
	maxLeftApart = 500
)

// dependencyFolders are where package managers install, and nobody writes code.
var dependencyFolders = strings.Fields("node_modules bower_components .pnpm-store .venv venv site-packages __pycache__ .tox .bundle .gradle Pods")

// leftovers are the files and whole folders that setup added to a checkout.
type leftovers struct{ untracked, ignored []string }

// leftFile holds the patterns of what setup left in a checkout. It lies outside, so that it
// outlasts the git folder.
func leftFile(dir string) string {
	return fmt.Sprintf("%s/.devboxes-setup/%.8x", sandbox.Workspace, sha256.Sum256([]byte(dir)))
}

// readLeftovers reads what putBackScript printed.
func (r *Repo) readLeftovers(ctx context.Context, status string) (left leftovers, err error) {
	var files []string
	for _, record := range splitNUL(status) {
		switch code, path, _ := strings.Cut(record, " "); code {
		case "??":
			files = append(files, path)
		case "!!":
			left.ignored = append(left.ignored, path)
		}
	}
	if len(files) == 0 {
		return left, nil
	}
	tracked := map[string]bool{"": true}
	err = r.git.eachEntry(ctx, r.state.Work, func(e entry) {
		for dir := folderOf(e.path); !tracked[dir]; dir = folderOf(dir) {
			tracked[dir] = true
		}
	})
	if left.untracked = narrowest(files, tracked); len(left.untracked) > maxLeft {
		err = fmt.Errorf("setup left more than %d files and folders that git does not ignore, such as %s: add them to .gitignore", maxLeft, r.showPath(left.untracked[maxLeft]))
	}
	return left, err
}

// folderOf returns the folder that holds a file or a folder. It ends in a slash, or is "" for the top.
func folderOf(name string) string {
	dir, _ := path.Split(strings.TrimSuffix(name, "/"))
	return dir
}

// narrowest names files one by one, so that work beside them is still seen. Only a folder with
// nothing tracked stands for its files, if it is one of dependencies or they are too many.
func narrowest(files []string, tracked map[string]bool) []string {
	within := map[string][]string{}
	for _, file := range files {
		within[folderOf(file)] = append(within[folderOf(file)], file)
		for dir := folderOf(file); dir != ""; dir = folderOf(dir) {
			if _, known := within[folderOf(dir)]; known {
				break
			}
			within[folderOf(dir)] = nil
		}
	}
	// In this order, a folder comes after all that is in it.
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(within))) {
		names := within[dir]
		if !tracked[dir] && (len(names) > maxLeftApart || slices.Contains(dependencyFolders, path.Base(dir))) {
			names = []string{dir}
		}
		if dir != "" {
			within[folderOf(dir)] = append(within[folderOf(dir)], names...)
		}
	}
	return within[""]
}

// paths includes the ignored ones while there is room, since a later commit may drop their rule.
func (l leftovers) paths() []string {
	all := slices.Concat(l.untracked, l.ignored)
	return all[:min(len(all), maxLeft)]
}

// ignorePattern escapes a path for a file of ignore rules, which has no way to write a line's end.
var ignorePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?", "\r", "?")

func (l leftovers) patterns() *strings.Reader {
	var lines strings.Builder
	for _, path := range l.paths() {
		lines.WriteString("/" + ignorePattern.Replace(path) + "\n")
	}
	return strings.NewReader(lines.String())
}

// overlookedScript prints the files that have been written since the leftovers were recorded, and
// that git would show but for those.
const overlookedScript = `[ -s "$1" ] || exit 0
cd "$dir"
git ls-files -z --others --exclude-per-directory=.gitignore |
	xargs -0 sh -c 'for file; do if [ "./$file" -nt "$0" ]; then printf "./%s\0" "$file"; fi; done' "$1" |
	git -c core.excludesFile=/dev/null check-ignore -z --stdin || [ $? = 1 ]
`

// Overlooked returns a notice of the files that Capture leaves out for being setup's, though they
// have been written since. Each file is told of once. A failure is a notice too, as the work is safe.
func (r *Repo) Overlooked(ctx context.Context, box *sandbox.Sandbox) (notices []string) {
	out, err := r.inside(ctx, box, script{purpose: "list the changes to what setup made", text: overlookedScript, args: []string{leftFile(r.Dir())}})
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && ctx.Err() == nil {
		return r.fresh([]string{fmt.Sprintf("Some files may not be kept: %v.", err)})
	}
	var files []string
	for _, file := range splitNUL(string(out)) {
		files = append(files, strings.TrimPrefix(file, "./"))
	}
	if files = r.fresh(files); len(files) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Not kept, as setup or a service made them or their folder: %s. To keep one, `git add -f` it; if none is wanted, add them to .gitignore.", list(files))}
}
