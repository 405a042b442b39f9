package controlplane_test

import (
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func automatic() *v1.Project { return &v1.Project{Merge: &v1.MergePolicy{Automatic: true}} }

// heldBy checks that nothing is merged, and what the log last gave as the reason.
func (s *story) heldBy(reason string) {
	s.t.Helper()
	holds := s.owner.notices("Not merging automatically")
	require.NotEmpty(s.t, holds)
	assert.Contains(s.t, holds[len(holds)-1], reason)
	for _, repo := range s.repos {
		require.False(s.t, s.host.merged(repo), reason)
	}
}

func (s *story) isMerged(how string) {
	s.t.Helper()
	for _, repo := range s.repos {
		assert.True(s.t, s.host.merged(repo), s.owner.notices("Not merging"))
		assert.Len(s.t, s.owner.notices("/1 at "+s.heads[repo][:10]+", "+how), 1)
	}
	assert.NotNil(s.t, s.owner.session(storyKey).GetEndTime())
}

// again does more work in a Run of its own.
func (s *story) again(work func()) {
	s.t.Helper()
	s.owner.send(storyKey, "More")
	s.next()
	work()
	s.run.finish(succeeded)
}

func TestAPersonMergesWhatDevboxesLastSaw(t *testing.T) {
	t.Parallel()
	s := onGitea(t, &v1.Project{Merge: &v1.MergePolicy{Method: v1.MergeMethod_MERGE_METHOD_SQUASH}}, "web")
	request, web := &v1.MergeSessionRequest{Key: "api-1"}, s.repos[1]
	refused(t, connect.CodeFailedPrecondition, "Run 1 is running", s.owner.MergeSession, request)
	s.run.finish(succeeded)
	s.rest()
	assert.Contains(t, s.bot.Pull(s.api, 1).Body, s.bot.Pull(web, 1).HTMLURL)
	assert.Contains(t, s.bot.Pull(web, 1).Body, s.bot.Pull(s.api, 1).HTMLURL)

	s.commit(web)
	refused(t, connect.CodeFailedPrecondition, "someone has just pushed "+s.heads[web][:10], s.owner.MergeSession, request)
	assert.False(t, s.bot.Pull(s.api, 1).HasMerged, "they are one change")

	_, _, err := s.bot.API.EditRepo(s.bot.Name, web, gitea.EditRepoOption{HasPullRequests: new(true), AllowSquash: new(false)})
	require.NoError(t, err)
	res := call(t, s.owner.MergeSession, request)
	assert.Regexp(t, web+"/pulls/1 was not merged: .* does not allow the method squash", res.GetProblem())
	assert.Equal(t, v1.PullRequestState_PULL_REQUEST_STATE_MERGED, res.GetPullRequests()[0].GetState())

	call(t, s.owner.UpdateProject, updating(&v1.Project{Name: "api"}, "merge"))
	for range 2 {
		assert.Empty(t, call(t, s.owner.MergeSession, request).GetProblem())
	}
	s.isMerged("for owner")
	assert.WithinDuration(t, *s.bot.Pull(web, 1).Merged, column[time.Time](s.rig, "SELECT ended_at FROM pull_requests WHERE repository = $1", web)[0], 0)
	assert.Contains(t, each(s.auditLog(), auditEntry.String), `owner session.merge true {"key": "api-1"}`)
}

func TestAnAutomaticMergeNeedsAReviewAndChecksOnEachHead(t *testing.T) {
	t.Parallel()
	const web = "web"
	project := automatic()
	project.Repositories = []*v1.Repository{{Name: web}}
	s := onGitHub(t, project)
	s.report(s.api, "unit", "success")
	s.report(web, "unit", "success")
	s.approve()
	s.wait(100)
	assert.False(t, s.host.merged(s.api), "a Run is unfinished")

	s.publish(web)
	s.run.finish(succeeded)
	s.wait(100)
	s.heldBy("no Review that approved its head, " + s.heads[web][:10])

	s.again(s.approve)
	s.wait(100)
	s.heldBy("waiting for checks on " + s.heads[web][:10]) // this repository has had some

	s.report(web, "unit", "in_progress")
	s.wait(100)
	s.heldBy("waiting for checks")
	s.report(web, "unit", "success")
	s.look()
	s.heldBy("waiting for checks")
	assert.Len(t, s.owner.notices("waiting for checks"), 1)
	s.wait(2)
	s.isMerged("automatically")
}

func TestWhatHoldsAnAutomaticMerge(t *testing.T) {
	t.Parallel()
	project := automatic()
	project.Review = &v1.ReviewPolicy{CiFixes: new(int32(0))}
	s := onGitHub(t, project)
	s.report(s.api, "unit", "success")
	s.approve()
	s.run.finish(failed)
	s.wait(100)
	s.heldBy("Run 1 did not succeed")

	for _, c := range []struct {
		reason string
		work   func()
	}{
		{"no Review that approved", func() { call(t, s.run.by.SubmitReview, s.reviewing(s.api, false)) }},
		{"waived", func() {
			s.approve()
			s.propose(s.api, func(req *runnerv1.ProposeRequest) { req.Checks[0].WaivedBy = "owner" })
		}},
		{".agents/knowledge/", func() { s.propose(s.api, func(req *runnerv1.ProposeRequest) { req.Knowledge = true }) }},
	} {
		s.again(c.work)
		s.rest()
		s.heldBy(c.reason)
	}

	s.trust("reviewer")
	s.hub.Review(s.api, 1, "reviewer", forge.ChangesRequested, "Not yet")
	s.hub.Review(s.api, 1, "stranger", forge.ChangesRequested, "Never")
	s.look()
	s.next()
	call(t, s.owner.UpdateProject, updating(&v1.Project{Name: "api", Merge: &v1.MergePolicy{WithKnowledge: true}}, "merge.with_knowledge"))
	s.run.finish(succeeded)
	s.wait(100)
	s.heldBy("request for changes from reviewer")

	s.report(s.api, "unit", "failure")
	s.hub.Review(s.api, 1, "reviewer", forge.Approved, "")
	s.wait(100)
	s.heldBy("a check that did not pass")
	s.report(s.api, "unit", "success")
	s.hub.Edit(s.api, 1, func(pull *forgetest.PullRequest) { pull.Draft = true })
	s.wait(100)
	s.heldBy("is a draft")
	s.hub.Edit(s.api, 1, func(pull *forgetest.PullRequest) { pull.Draft = false })
	s.wait(2)
	s.isMerged("automatically")
}

func TestWithNoChecksAGateMustHavePassedAndAGracePeriod(t *testing.T) {
	t.Parallel()
	s := onGitea(t, automatic())
	s.propose(s.api, func(req *runnerv1.ProposeRequest) { req.Checks = nil })
	s.approve()
	s.run.finish(succeeded)
	s.wait(19)
	s.heldBy("waiting for checks")
	s.wait(1)
	s.heldBy("passed no Gate")
	s.again(func() { s.propose(s.api, func(*runnerv1.ProposeRequest) {}) })
	s.rest()
	s.isMerged("automatically")
}
