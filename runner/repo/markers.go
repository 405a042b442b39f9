package repo

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// maxArguments is how many paths one git call is given.
const maxArguments = 1000

// Unresolved returns those of State's Conflicts that still have markers in Work.
func (r *Repo) Unresolved(ctx context.Context) ([]string, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	marked, err := r.git.marked(ctx, r.state.Conflicts, r.state.Work)
	return showAll(marked[r.state.Work]), err
}

// marked returns, for each commit, the paths of those conflicts that have markers in it.
func (g git) marked(ctx context.Context, conflicts []string, commits ...string) (map[string][]string, error) {
	var paths []string
	for _, name := range conflicts {
		if path, err := strconv.Unquote(name); err == nil && show(path) == name {
			name = path
		}
		paths = append(paths, name)
	}
	found := map[string][]string{}
	for some := range slices.Chunk(paths, maxArguments) {
		search := command(slices.Concat([]string{"grep", "-lzE", "^(<{7}|>{7}) "}, commits, []string{"--"}, some)...)
		search.env = []string{literalPaths}
		err := g.each(ctx, search, 0, func(match string) {
			commit, file, _ := strings.Cut(match, ":")
			found[commit] = append(found[commit], file)
		})
		if err != nil && !answeredNo(err) {
			return nil, err
		}
	}
	return found, nil
}
