package forge_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/controlplane/forge/gitea"
	"github.com/devboxes/devboxes/controlplane/forge/github"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const head = "devboxes/add-health-0a1b2c3d"

// A site is a private repository on a forge, whose branch head is ahead of main, and what a person
// can do to it.
type site struct {
	t                     *testing.T
	kind, url, user, name string
	token                 string
	readOnlyToken         func() string
	new                   func(baseURL, token string, client *http.Client) (forge.Forge, error)
	branch                func(name string)
	create                func(name string, files map[string]string) // another repository
	pulls                 func() []forgetest.PullRequest             // oldest first
	setBody, setBase      func(number int64, value string)
	close, mergeAndDelete func(number int64)
}

// onEachForge runs a test on real Gitea and on the stand-in for GitHub.
func onEachForge(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *site{"gitea": giteaSite, "github": func(t *testing.T) *site {
		return githubSite(t, forgetest.StartGitHub(t))
	}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func (s *site) proposal() forge.Proposal {
	return forge.Proposal{Repository: s.user + "/" + s.name, Head: head, Base: "main", Title: "Add /health", Body: "First summary.", Draft: true}
}

func (s *site) forge() forge.Forge { return s.connect(s.url, s.token, nil) }

type interceptor func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error)

func (i interceptor) RoundTrip(r *http.Request) (*http.Response, error) {
	return i(r, func() (*http.Response, error) { return http.DefaultTransport.RoundTrip(r) })
}

func (s *site) connect(url, token string, intercept interceptor) forge.Forge {
	client := egress.Policy{Local: true}.HTTPClient()
	if intercept != nil {
		client.Transport = intercept
	}
	f, err := s.new(url, token, client)
	require.NoError(s.t, err)
	return f
}

func (s *site) propose(p forge.Proposal) forge.PullRequest {
	s.t.Helper()
	pull, err := s.forge().Propose(s.t.Context(), p)
	require.NoError(s.t, err)
	return pull
}

// only returns the repository's one pull request.
func (s *site) only() forgetest.PullRequest {
	s.t.Helper()
	pulls := s.pulls()
	require.Len(s.t, pulls, 1)
	return pulls[0]
}

func githubSite(t *testing.T, g *forgetest.GitHub) *site {
	const name = "api"
	g.CreateRepository(name, true, map[string]string{"README.md": "api"})
	s := &site{
		t: t, kind: "github", url: g.URL, user: g.User, name: name, token: g.Token, new: github.New,
		readOnlyToken: func() string { return g.ReadOnlyToken },
		branch:        func(branch string) { g.Commit(name, branch, map[string]string{branch: branch}) },
		create:        func(name string, files map[string]string) { g.CreateRepository(name, true, files) },
		pulls:         func() []forgetest.PullRequest { return g.PullRequests(name) },
		setBody:       func(n int64, body string) { g.Edit(name, n, func(p *forgetest.PullRequest) { p.Body = body }) },
		setBase:       func(n int64, base string) { g.Edit(name, n, func(p *forgetest.PullRequest) { p.Base = base }) },
		close:         func(n int64) { g.Edit(name, n, func(p *forgetest.PullRequest) { p.State = forge.Closed }) },
		mergeAndDelete: func(n int64) {
			g.Merge(name, n)
			g.Git(name, "branch", "-D", head)
		},
	}
	s.branch(head)
	return s
}

var giteaRepositories atomic.Int32

func giteaSite(t *testing.T) *site {
	g := testenv.Gitea(t)
	api, name := g.API(), fmt.Sprint("api-", giteaRepositories.Add(1))
	_, err := g.CreateRepository(t.Context(), name, true, map[string]string{"README.md": "api"})
	require.NoError(t, err)
	edit := func(n int64, option sdk.EditPullRequestOption) {
		_, _, err := api.EditPullRequest(g.User, name, n, option)
		require.NoError(t, err)
	}
	s := &site{
		t: t, kind: "gitea", url: g.URL, user: g.User, name: name, token: g.Token, new: gitea.New,
		readOnlyToken: func() string { return giteaToken(t, name, "read:repository") },
		branch: func(branch string) {
			_, _, err := api.CreateFile(g.User, name, branch, sdk.CreateFileOptions{
				FileOptions: sdk.FileOptions{BranchName: "main", NewBranchName: branch}, Content: base64.StdEncoding.EncodeToString([]byte(branch)),
			})
			require.NoError(t, err)
		},
		create: func(name string, files map[string]string) {
			_, err := g.CreateRepository(t.Context(), name, true, files)
			require.NoError(t, err)
		},
		pulls: func() (pulls []forgetest.PullRequest) {
			list, _, err := api.ListRepoPullRequests(g.User, name, sdk.ListPullRequestsOptions{State: sdk.StateAll})
			require.NoError(t, err)
			for _, p := range list {
				pulls = append(pulls, forgetest.PullRequest{
					PullRequest: forge.PullRequest{Number: p.Index, URL: p.HTMLURL, State: forge.State(p.State), Draft: p.Draft},
					Head:        p.Head.Name, Base: p.Base.Name, Title: p.Title, Body: p.Body,
				})
			}
			slices.SortFunc(pulls, func(a, b forgetest.PullRequest) int { return cmp.Compare(a.Number, b.Number) })
			return pulls
		},
		setBody: func(n int64, body string) { edit(n, sdk.EditPullRequestOption{Body: &body}) },
		setBase: func(n int64, base string) { edit(n, sdk.EditPullRequestOption{Base: base}) },
		close:   func(n int64) { edit(n, sdk.EditPullRequestOption{State: new(sdk.StateClosed)}) },
		mergeAndDelete: func(n int64) {
			edit(n, sdk.EditPullRequestOption{Title: "Ready"})
			require.Eventually(t, func() bool { // Gitea checks for conflicts in the background
				merged, _, _ := api.MergePullRequest(g.User, name, n, sdk.MergePullRequestOption{Style: sdk.MergeStyleMerge, DeleteBranchAfterMerge: new(true)})
				return merged
			}, time.Minute, 100*time.Millisecond)
		},
	}
	s.branch(head)
	return s
}

func giteaToken(t *testing.T, name string, scopes ...sdk.AccessTokenScope) string {
	g := testenv.Gitea(t)
	api, err := sdk.NewClient(g.URL, sdk.SetBasicAuth(g.User, g.Password))
	require.NoError(t, err)
	token, _, err := api.CreateAccessToken(sdk.CreateAccessTokenOption{Name: name, Scopes: scopes})
	require.NoError(t, err)
	return token.Token
}
