package e2e_test

import (
	"crypto/rand"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
)

// giteaForge is the real Gitea that tests share, as the world's forge.
type giteaForge struct {
	*testenv.GiteaUser
	server *testenv.GiteaServer
	w      *world
	suffix string
}

func (w *world) gitea() giteaForge {
	server := testenv.Gitea(w.t)
	w.pipe(server.Token, "forge", "add", "gitea", "--url", server.URL)
	return giteaForge{GiteaUser: server.Admin(w.t), server: server, w: w, suffix: "-" + strings.ToLower(rand.Text()[:6])}
}

// name is what the world's repository is called on the server, and in its Project.
func (g giteaForge) name(repository string) string { return repository + g.suffix }

func (g giteaForge) repository(name string, files map[string]string) (url string) {
	url, err := g.server.CreateRepository(g.w.ctx, g.name(name), true, files)
	require.NoError(g.w.t, err)
	return url
}

func (g giteaForge) pull(repository string) *gitea.PullRequest { return g.Pull(g.name(repository), 1) }

// comments are all that is said on a repository's one pull request, in comments and in reviews.
func (g giteaForge) comments(repository string) (texts []string) {
	for _, comment := range g.Comments(g.name(repository), 1) {
		texts = append(texts, comment.Body)
	}
	for _, review := range g.Reviews(g.name(repository), 1) {
		texts = append(texts, review.Body)
		for _, line := range review.Lines {
			texts = append(texts, line.Body)
		}
	}
	return texts
}

// eventually waits for what a forge cannot announce.
func (w *world) eventually(holds func() bool) {
	w.t.Helper()
	for !holds() {
		select {
		case <-w.ctx.Done():
			require.Fail(w.t, "gave up waiting")
		case <-time.After(250 * time.Millisecond):
		}
	}
}
