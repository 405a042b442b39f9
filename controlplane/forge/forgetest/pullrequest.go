package forgetest

import (
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
)

// PullRequest is a pull request as the stand-in holds it.
type PullRequest struct {
	forge.PullRequest
	Head, Base, Title, Body string
}

// PullRequests returns those of the repository name, oldest first.
func (g *GitHub) PullRequests(name string) []PullRequest {
	g.t.Helper()
	repo := g.repository(name)
	g.mu.Lock()
	defer g.mu.Unlock()
	pulls := make([]PullRequest, len(repo.pulls))
	for i, pull := range repo.pulls {
		pulls[i] = *pull
	}
	return pulls
}

// Edit changes a pull request: its Title, Body, Base or Draft, or its State to forge.Closed.
func (g *GitHub) Edit(name string, number int64, edit func(*PullRequest)) {
	g.t.Helper()
	repo := g.repository(name)
	g.mu.Lock()
	defer g.mu.Unlock()
	pull := repo.pull(number)
	require.NotNil(g.t, pull, "%s has no pull request %d", name, number)
	edit(pull)
}

// Merge adds a pull request's merge commit to its base. It needs git 2.38 or later.
func (g *GitHub) Merge(name string, number int64) {
	g.t.Helper()
	var head, base string
	g.Edit(name, number, func(pull *PullRequest) { head, base = "refs/heads/"+pull.Head, "refs/heads/"+pull.Base })
	tree := g.Git(name, "merge-tree", "--write-tree", base, head)
	g.Git(name, "update-ref", base, g.Git(name, "commit-tree", "-p", base, "-p", head, "-m", "Merge pull request", tree))
	g.Edit(name, number, func(pull *PullRequest) { pull.State, pull.Draft = forge.Merged, false })
}

func (r *repository) pull(number int64) *PullRequest {
	if number < 1 || number > int64(len(r.pulls)) {
		return nil
	}
	return r.pulls[number-1]
}
