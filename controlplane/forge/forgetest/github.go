// Package forgetest has a stand-in for GitHub, which tests cannot reach. It answers as a GitHub
// Enterprise Server does, refuses what that refuses, and keeps real repositories that git can use.
package forgetest

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// GitHub is a running stand-in. Its methods act as a person would, and fail the test on an error.
type GitHub struct {
	URL  string
	User string // owns every repository

	Token         string // User's, with write access
	ReadOnlyToken string // User's, without
	StrangerToken string // someone's who cannot see private repositories

	t   testing.TB
	dir string

	mu              sync.Mutex
	repositories    map[string]*repository // by name in lower case
	refuseDrafts    bool
	refuseWorkflows bool
	limit           *RateLimit
}

// RateLimit is one of the ways in which GitHub asks a client to wait.
type RateLimit struct {
	Status     int           // 403 or 429
	Reset      time.Time     // if set, the primary limit is spent until then; else it is the secondary
	RetryAfter time.Duration // if set, sent as Retry-After
}

// StartGitHub starts a stand-in on loopback that lives until the test ends.
func StartGitHub(t testing.TB) *GitHub {
	t.Helper()
	g := &GitHub{
		User: "acme", Token: "ghp_" + rand.Text(), ReadOnlyToken: "github_pat_" + rand.Text(), StrangerToken: "ghp_" + rand.Text(),
		t: t, dir: t.TempDir(), repositories: map[string]*repository{},
	}
	require.NoError(t, g.installHook())
	mux := http.NewServeMux()
	mux.Handle("/api/v3/", http.StripPrefix("/api/v3", g.api()))
	mux.HandleFunc("/", g.serveGit)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	g.URL = server.URL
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

// Limit refuses every API request as limit says, until it is called with nil.
func (g *GitHub) Limit(limit *RateLimit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = limit
}

// access is what a request's token allows.
type access int

const (
	badToken access = iota
	anonymous
	stranger
	reader
	writer
)

func (g *GitHub) access(token string) access {
	return map[string]access{"": anonymous, g.StrangerToken: stranger, g.ReadOnlyToken: reader, g.Token: writer}[token]
}

// visibleLocked returns a repository, or nil if it is missing or hidden.
func (g *GitHub) visibleLocked(owner, name string, who access) *repository {
	repo := g.repositories[strings.ToLower(name)]
	if repo == nil || !strings.EqualFold(owner, g.User) || repo.private && who < reader {
		return nil
	}
	return repo
}
