package controlplane_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// gitHub is the stand-in, with the repository api, behind a proxy that a test can make fail.
type gitHub struct {
	*forgetest.GitHub
	t     *testing.T
	front string
	fault atomic.Pointer[fault]
}

// fault answers a request in the forge's place. next is the forge.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

func outage(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusBadGateway)
}

func startGitHub(t *testing.T) *gitHub {
	t.Helper()
	g := &gitHub{GitHub: forgetest.StartGitHub(t), t: t}
	g.CreateRepository("api", true, map[string]string{"README.md": "api"})
	behind, err := url.Parse(g.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fail := g.fault.Load(); fail != nil {
			(*fail)(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	g.front = front.URL
	return g
}

func (g *gitHub) failWith(f fault) { g.fault.Store(&f) }
func (g *gitHub) mend()            { g.fault.Store(nil) }

func (g *gitHub) connect(p *person, token string) {
	g.t.Helper()
	call(g.t, p.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITHUB, Url: g.front}, Token: token})
}

// begin returns the first Run of a Session on api, and on any more repositories.
func (g *gitHub) begin(r *rig, more ...string) (*person, held) {
	g.t.Helper()
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	g.connect(p, g.Token)
	p.plainProject("api", each(append(more, "api"), func(name string) string { return g.front + "/acme/" + name })...)
	return p, p.startLocalRun()
}

func (p *person) startLocalRun() held {
	p.t.Helper()
	p.create("Add a health endpoint")
	n := p.runner("one")
	n.listen(&runnerv1.ListenRequest{AllowLocal: true}).Close()
	return n.claim()
}

// push adds a commit to the Run's branch, and returns the request for its pull request.
func (g *gitHub) push(run held, repository, summary string) *runnerv1.ProposeRequest {
	g.t.Helper()
	g.Commit(repository, run.GetBranch(), map[string]string{"health.go": summary})
	return run.pushed(repository, g.Git(repository, "rev-parse", run.GetBranch()), summary)
}

func (h held) pushed(repository, commit, summary string) *runnerv1.ProposeRequest {
	h.by.t.Helper()
	call(h.by.t, h.by.BeginPush, &runnerv1.BeginPushRequest{Lease: h.GetLease(), Repository: repository, Commit: commit})
	return &runnerv1.ProposeRequest{Lease: h.GetLease(), Repository: repository, Commit: commit, BaseBranch: "main", Summary: summary, Draft: true}
}

// settle asks until the answer is final.
func (h held) settle(req *runnerv1.ProposeRequest) *runnerv1.ProposeResponse {
	h.by.t.Helper()
	for deadline := time.Now().Add(2 * patience); ; {
		res := call(h.by.t, h.by.Propose, req)
		if !res.GetPending() {
			return res
		}
		require.True(h.by.t, time.Now().Before(deadline), res.GetProblem())
	}
}

func (g *gitHub) publish(run held, summary string) *v1.PullRequest {
	g.t.Helper()
	res := run.settle(g.push(run, "api", summary))
	require.Empty(g.t, res.GetProblem())
	return res.GetPullRequest()
}

// only returns the one pull request of api.
func (g *gitHub) only() forgetest.PullRequest {
	g.t.Helper()
	pulls := g.PullRequests("api")
	require.Len(g.t, pulls, 1)
	return pulls[0]
}
