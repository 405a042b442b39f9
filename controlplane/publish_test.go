package controlplane_test

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/testenv"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// pullRequestNews returns what the log says of pull requests.
func pullRequestNews(events []*v1.Event) (news []string) {
	for _, event := range events {
		if change := event.GetPullRequestChanged(); change.GetOpened() {
			news = append(news, "opened")
		} else if change != nil {
			news = append(news, strings.ToLower(strings.TrimPrefix(change.GetPullRequest().GetState().String(), "PULL_REQUEST_STATE_")))
		}
	}
	return news
}

func TestOnePullRequestOnGiteaHoweverOftenItIsProposed(t *testing.T) {
	t.Parallel()
	server, name := testenv.Gitea(t), "api-"+rand.Text()
	url, err := server.CreateRepository(t.Context(), name, true, map[string]string{"README.md": "api"})
	require.NoError(t, err)
	r := start(t)
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	call(t, p.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITEA, Url: server.URL + "/api/v1/"}, Token: server.Token + "\n"})
	p.plainProject("api", url)
	run := p.startLocalRun()
	file, _, err := server.API().CreateFile(server.User, name, "health.go", gitea.CreateFileOptions{
		FileOptions: gitea.FileOptions{BranchName: "main", NewBranchName: run.GetBranch()}, Content: base64.StdEncoding.EncodeToString([]byte("package api")),
	})
	require.NoError(t, err)
	req := run.pushed(name, file.Commit.SHA, "Adds the endpoint.")

	var proposing sync.WaitGroup
	for _, n := range []*runner{run.by, run.by, dial(t, r.addReplica(), run.by.token)} {
		proposing.Go(func() {
			_, err := n.Propose(t.Context(), req)
			assert.NoError(t, err)
		})
	}
	proposing.Wait()
	run.finish(queued)
	run = run.by.claim()
	opened := run.settle(run.pushed(name, file.Commit.SHA, "Adds the endpoint.")).GetPullRequest()
	assertProto(t, &v1.PullRequest{Repository: name, Number: 1, Url: url + "/pulls/1", State: v1.PullRequestState_PULL_REQUEST_STATE_OPEN, Draft: true}, opened)
	run.finish(succeeded)

	p.send("API-1", "Also add a test")
	run = run.by.claim()
	assertProto(t, opened, run.settle(run.pushed(name, file.Commit.SHA, "Adds the endpoint and a test.")).GetPullRequest())
	pulls, _, err := server.API().ListRepoPullRequests(server.User, name, gitea.ListPullRequestsOptions{State: gitea.StateAll})
	require.NoError(t, err)
	require.Len(t, pulls, 1)
	assert.Contains(t, pulls[0].Title, "Add a health endpoint")
	assert.Contains(t, pulls[0].Body, "Adds the endpoint and a test.")
	assert.Equal(t, []string{"opened", "open"}, pullRequestNews(p.log("API-1")))

	_, _, err = server.API().EditPullRequest(server.User, name, 1, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	require.NoError(t, err)
	refused(t, connect.CodeFailedPrecondition, "was closed", run.by.BeginPush, &runnerv1.BeginPushRequest{Lease: run.GetLease(), Repository: name, Commit: someCommit})
}

func TestAPullRequestOpensOnceTheForgeIsBack(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	p, run := hub.begin(r)
	hub.failWith(outage)
	res := call(t, run.by.Propose, hub.push(run, "api", "A summary"))
	hub.mend()
	assert.True(t, res.GetPending())
	assert.Contains(t, res.GetProblem(), "status 502")
	run.finish(failed) // the job needs no Run

	r.await("SELECT count(*) = 1 FROM pull_requests")
	assert.Equal(t, hub.only().URL, p.session("API-1").GetPullRequests()[0].GetUrl())
}

func TestALostAnswerOpensNoSecondPullRequest(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t))
	hub.failWith(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), r)
		hub.failWith(outage)
		outage(w, r, next)
	})
	req := hub.push(run, "api", "A summary")
	require.True(t, call(t, run.by.Propose, req).GetPending())
	hub.mend()
	assert.Equal(t, run.settle(req).GetPullRequest().GetNumber(), hub.only().Number)
}

func TestARateLimitIsWaitedOutButNotForEver(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	_, run := hub.begin(r)
	hub.Limit(&forgetest.RateLimit{Status: http.StatusTooManyRequests, RetryAfter: time.Second})
	req := hub.push(run, "api", "A summary")
	require.True(t, call(t, run.by.Propose, req).GetPending())
	hub.Limit(nil)
	assert.NotNil(t, run.settle(req).GetPullRequest())

	req = hub.push(run, "api", "Another")
	hub.Limit(&forgetest.RateLimit{Status: http.StatusTooManyRequests, RetryAfter: time.Second})
	require.True(t, call(t, run.by.Propose, req).GetPending())
	r.exec("UPDATE river_job SET created_at = now() - interval '25 hours'")
	assert.Contains(t, run.settle(req).GetProblem(), "limiting this token's requests")
}

func TestARefusedPullRequestIsTriedAgainByTheNextRun(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	p, run := hub.begin(r)
	hub.connect(p, hub.ReadOnlyToken)
	req := hub.push(run, "api", "A summary")
	res := run.settle(req)
	assert.Contains(t, res.GetProblem(), "devboxes forge add")
	assert.Nil(t, res.GetPullRequest())
	assertProto(t, res, run.settle(req))
	r.await("SELECT array_agg(state::text) = '{cancelled}' FROM river_job WHERE kind = 'publish.propose'")
	run.finish(failed)

	hub.connect(p, hub.Token)
	p.send("API-1", "Try again")
	run = run.by.claim()
	assert.Equal(t, run.settle(run.pushed("api", req.GetCommit(), "A summary")).GetPullRequest().GetUrl(), hub.only().URL)
}

func TestTheNewestDescriptionWinsOverASlowOlderOne(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	_, run := hub.begin(r)
	hub.publish(run, "First")
	older := hub.push(run, "api", "Older")

	arrived, overtaken := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(overtaken) })
	defer release()
	hub.failWith(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			hub.mend()
			close(arrived)
			<-overtaken
		}
		next.ServeHTTP(w, r)
	})
	go run.by.Propose(t.Context(), older) //nolint:errcheck // Only its job matters.
	<-arrived
	hub.publish(run, "Newer")
	release()
	r.await("SELECT bool_and(state = 'completed') FROM river_job WHERE kind = 'publish.propose'")
	assert.Contains(t, hub.only().Body, "Newer")
}

func TestAMergedPullRequestEndsTheSession(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	p, run := hub.begin(start(t))
	opened := hub.publish(run, "A summary")
	p.send("API-1", "Sent before the merge")
	hub.Merge("api", opened.GetNumber())

	refused(t, connect.CodeFailedPrecondition, opened.GetUrl()+" was merged", run.by.BeginPush, &runnerv1.BeginPushRequest{Lease: run.GetLease(), Repository: "api", Commit: someCommit})
	refused(t, connect.CodeFailedPrecondition, "API-1 has ended", p.SendMessage, &v1.SendMessageRequest{Key: "API-1", Text: "More"})
	run.finish(failed)
	run.by.findsNothing()
	assert.Contains(t, p.run("API-1", 2).GetReason(), "merged or closed before this Run began")
	assert.NotNil(t, p.session("API-1").GetEndTime())
	assert.Equal(t, []string{"opened", "merged"}, pullRequestNews(p.log("API-1")))
}

func TestAMergeBetweenThePushAndTheProposalIsReported(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t))
	opened := hub.publish(run, "A summary")
	req := hub.push(run, "api", "Too late")
	hub.Merge("api", opened.GetNumber())
	assert.Equal(t, v1.PullRequestState_PULL_REQUEST_STATE_MERGED, run.settle(req).GetPullRequest().GetState())
	assert.NotContains(t, hub.only().Body, "Too late")
}

func TestASessionIsOpenWhileAnyPullRequestIs(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	hub.CreateRepository("web", true, map[string]string{"README.md": "web"})
	p, run := hub.begin(start(t), "web")
	hub.publish(run, "A summary")
	require.NotNil(t, run.settle(hub.push(run, "web", "A summary")).GetPullRequest())
	set := func(state forge.State) { hub.Edit("web", 1, func(pull *forgetest.PullRequest) { pull.State = state }) }

	hub.Merge("api", 1)
	p.send("API-1", "One is open")
	hub.failWith(outage) // first, or a poll could see it closed
	set(forge.Closed)
	p.send("API-1", "Nothing else is known")
	hub.mend()
	refused(t, connect.CodeFailedPrecondition, "has ended", p.SendMessage, &v1.SendMessageRequest{Key: "API-1", Text: "None is open"})
	set(forge.Open)
	p.send("API-1", "It was reopened")
	assert.Nil(t, p.session("API-1").GetEndTime())
}

func TestOnlyARecordedPushIsProposed(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	p.create("Work")
	run := p.runner("one").claim()
	req := &runnerv1.ProposeRequest{Lease: run.GetLease(), Repository: "api", Commit: "abc"}
	refused(t, connect.CodeInvalidArgument, "no push", run.by.Propose, req)
	refused(t, connect.CodeInvalidArgument, `no repository named "web"`, run.by.BeginPush, &runnerv1.BeginPushRequest{Lease: run.GetLease(), Repository: "web", Commit: someCommit})
	recorded := run.pushed("api", someCommit, "")
	refused(t, connect.CodeInvalidArgument, "no push", run.by.Propose, req)
	assertProto(t, &runnerv1.ProposeResponse{}, run.settle(recorded)) // it has no forge
}

func TestARunnerCannotChooseAnotherBaseBranch(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	hub.Commit("api", "develop", map[string]string{"next.go": "package api"})
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	hub.connect(p, hub.Token)
	p.commit(plainBlueprint)
	p.project(&v1.Project{Name: "api", Blueprint: "plain", Repositories: []*v1.Repository{{Url: hub.front + "/acme/api", BaseBranch: "develop"}}})
	hub.publish(p.startLocalRun(), "It asks for main")
	assert.Equal(t, "develop", hub.only().Base)
}

func TestAForgeIsCalledOnlyWhereTheOperatorAllows(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t, func(c *controlplane.Config) { c.Egress = egress.Policy{} }))
	hub.failWith(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the forge was called") })
	assert.Contains(t, run.settle(hub.push(run, "api", "A summary")).GetProblem(), "127.0.0.1")
}
