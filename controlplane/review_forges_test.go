package controlplane_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/internal/testenv"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// giteaStory is a story on real Gitea.
type giteaStory struct {
	*story
	gitea *testenv.GiteaServer
	// bot is the account of the forge's token.
	bot *testenv.GiteaUser
}

func onGitea(t *testing.T, project *v1.Project, more ...string) giteaStory {
	t.Helper()
	server := testenv.Gitea(t)
	for _, role := range append([]string{"api"}, more...) {
		url, err := server.CreateRepository(t.Context(), role+"-"+strings.ToLower(rand.Text()[:8]), true, map[string]string{"README.md": "hello\n"})
		require.NoError(t, err)
		project.Repositories = append(project.Repositories, &v1.Repository{Url: url})
	}
	forge := &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITEA, Url: server.URL}, Token: server.Token}
	return giteaStory{startStory(t, giteaHost{server.Admin(t), t}, forge, project), server, server.Admin(t)}
}

func (s giteaStory) trusted(role string) *testenv.GiteaUser {
	s.t.Helper()
	user := s.gitea.NewUser(s.t, role, s.repos...)
	s.trust(user.Name)
	return user
}

func onLine(line int, body string) testenv.GiteaLine {
	return testenv.GiteaLine{Path: "health.go", Line: line, Body: body}
}

type giteaHost struct {
	*testenv.GiteaUser
	t *testing.T
}

func (h giteaHost) commit(repo, branch string) string {
	_, _, unopened := h.API.GetPullRequest(h.Name, repo, 1)
	commit := h.Commit(repo, branch, "health.go", source())
	eventually(h.t, func() bool { return unopened != nil || h.Pull(repo, 1).Head.Sha == commit })
	return commit
}

func (h giteaHost) comments(repo string) []string {
	texts := each(h.Comments(repo, 1), func(c *gitea.Comment) string { return c.Body })
	for _, review := range h.Reviews(repo, 1) {
		texts = append(append(texts, review.Body), each(review.Lines, func(l testenv.GiteaLine) string { return l.Body })...)
	}
	return texts
}

func (h giteaHost) merged(repo string) bool { return h.Pull(repo, 1).HasMerged }

// hubStory is a story on the stand-in for GitHub, which has bots, CI's logs and faults to order.
type hubStory struct {
	*story
	hub *gitHub
}

func onGitHub(t *testing.T, project *v1.Project, options ...option) hubStory {
	t.Helper()
	hub := startGitHub(t)
	project.Repositories = append([]*v1.Repository{{Name: "api"}}, project.GetRepositories()...)
	for i, repository := range project.GetRepositories() {
		if repository.Url = hub.front + "/acme/" + repository.GetName(); i > 0 {
			hub.CreateRepository(repository.GetName(), true, map[string]string{"README.md": "hello\n"})
		}
	}
	forge := &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITHUB, Url: hub.front}, Token: hub.Token}
	return hubStory{startStory(t, hub, forge, project, options...), hub}
}

func (s hubStory) report(repo, job, state string) {
	s.hub.RunJob(repo, s.heads[repo], forgetest.Job{Name: job, State: state, Log: strings.Repeat("early\n", 10_000) + "``` says " + job})
}

func (g *gitHub) commit(repo, branch string) string {
	g.Commit(repo, branch, map[string]string{"health.go": source()})
	return g.Git(repo, "rev-parse", branch)
}

func (g *gitHub) comments(repo string) []string {
	return each(g.Comments(repo, 1), func(c forgetest.Comment) string { return c.Body })
}

func (g *gitHub) merged(repo string) bool { return g.PullRequests(repo)[0].MergedWith != "" }
