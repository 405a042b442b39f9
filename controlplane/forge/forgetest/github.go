package forgetest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// GitHub is a running stand-in for a GitHub Enterprise Server.
type GitHub struct {
	*Host

	// Host.mu guards these.
	refuseDrafts    bool
	refuseWorkflows bool
	installation    installation
}

// StartGitHub starts a stand-in on loopback that lives until the test ends.
func StartGitHub(t testing.TB) *GitHub {
	t.Helper()
	g := &GitHub{Host: newHost(t, "ghp_"), installation: newInstallation()}
	g.payload = g.webhook
	require.NoError(t, g.installHook())
	mux := http.NewServeMux()
	mux.Handle("/api/v3/", http.StripPrefix("/api/v3", g.api()))
	mux.Handle("POST /api/graphql", g.handler(route{serve: g.graphQL}))
	mux.HandleFunc("GET /storage/{id}", g.serveLog)
	mux.HandleFunc("/", g.serveGit)
	g.serve(mux)
	return g
}

// RefuseDrafts puts the account on a plan that has no drafts in private repositories.
func (g *GitHub) RefuseDrafts() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refuseDrafts = true
}

// RefuseWorkflows takes the workflow scope from Token, so that it cannot push a change to
// .github/workflows.
func (g *GitHub) RefuseWorkflows() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refuseWorkflows = true
}
