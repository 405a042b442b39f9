package controlplane_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// storyKey is the Session of every story.
const storyKey = "API-1"

// story is a Session whose first Run is under way, and has opened a draft in each repository. Unless
// an option shortens the poll, a test decides when each look happens.
type story struct {
	*rig
	owner *person
	host  storyHost
	// api is the first of repos.
	api   string
	repos []string
	run   held
	heads map[string]string
}

// storyHost is a story's forge. In each repository, the pull request is number 1.
type storyHost interface {
	// commit returns once any pull request shows it.
	commit(repo, branch string) string
	// comments are of any kind.
	comments(repo string) []string
	merged(repo string) bool
}

func withPoll(poll time.Duration) option { return func(c *controlplane.Config) { c.Poll = poll } }

func startStory(t *testing.T, host storyHost, forge *v1.AddForgeRequest, project *v1.Project, options ...option) *story {
	t.Helper()
	s := &story{host: host, heads: map[string]string{}, rig: start(t, append([]option{withPoll(time.Hour), withLease(time.Hour)}, options...)...)}
	s.owner = s.found(controlplane.Founding{Name: "acme", Local: true})
	call(t, s.owner.AddForge, forge)
	s.owner.commit(plainBlueprint)
	project.Name, project.Blueprint = "api", "plain"
	s.repos = each(s.owner.project(project).GetRepositories(), (*v1.Repository).GetName)
	s.api, s.run = s.repos[0], s.owner.startLocalRun()
	for _, name := range s.repos {
		s.publish(name)
	}
	return s
}

// publish pushes a commit that passed a Gate.
func (s *story) publish(repo string) {
	s.t.Helper()
	s.commit(repo)
	s.propose(repo, func(*runnerv1.ProposeRequest) {})
}

// commit, with no more, is someone else's push.
func (s *story) commit(repo string) { s.heads[repo] = s.host.commit(repo, s.run.GetBranch()) }

func source() string { return "package api\n\n// " + rand.Text() + "\n" }

func (s *story) propose(repo string, edit func(*runnerv1.ProposeRequest)) {
	s.t.Helper()
	req := s.run.pushed(repo, s.heads[repo], "Adds the endpoint.")
	req.Checks = []*runnerv1.Check{{Step: "test", Command: "go test"}}
	edit(req)
	require.Empty(s.t, s.run.settle(req).GetProblem())
}

func (s *story) reviewing(repo string, approved bool) *runnerv1.SubmitReviewRequest {
	return &runnerv1.SubmitReviewRequest{Lease: s.run.GetLease(), Id: rand.Text(), Repository: repo, Commit: s.heads[repo], Approved: approved}
}

func (s *story) approve() {
	s.t.Helper()
	for _, repo := range s.repos {
		call(s.t, s.run.by.SubmitReview, s.reviewing(repo, true))
	}
}

func (s *story) trust(entries ...string) {
	s.t.Helper()
	call(s.t, s.owner.AddTrust, &v1.AddTrustRequest{Project: "api", Entries: entries})
}

// eventually, unlike testify's, asks on the test's own goroutine.
func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.After(2 * patience); !holds(); {
		select {
		case <-deadline:
			require.FailNow(t, "it never came true")
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// look has a look made, and returns once all that follows from it is done.
func (r *rig) look() {
	r.t.Helper()
	r.exec("UPDATE watches SET due_at = now()")
	r.rest()
}

// rest waits until no job is left and no look is due. It skips the pause between two looks.
func (r *rig) rest() {
	r.t.Helper()
	eventually(r.t, func() bool {
		r.exec(`WITH due AS (UPDATE watches SET busy_until = now() WHERE due_at <= now() AND busy_until < now() + interval '1 second' RETURNING 1)
			SELECT pg_notify('devboxes', 'looks') FROM due`)
		return column[bool](r, `SELECT NOT EXISTS (SELECT FROM watches WHERE due_at < now() + interval '10 minutes')
			AND NOT EXISTS (SELECT FROM river_job WHERE finalized_at IS NULL AND kind IN ('run.ended', 'publish.propose'))`)[0]
	})
}

// rest also makes again a look that a busy machine's forge was too slow for, as the next poll would.
func (s *story) rest() {
	s.t.Helper()
	s.rig.rest()
	eventually(s.t, func() bool {
		logged := s.log.take()
		require.NotContains(s.t, logged, "level=ERROR")
		if !strings.Contains(logged, "will be asked again") {
			return true
		}
		s.t.Log(logged)
		s.rig.look()
		return false
	})
}

func (s *story) look() {
	s.t.Helper()
	s.rig.look()
	s.rest()
}

// wait is a look, and another that many polls later.
func (s *story) wait(polls int) {
	s.t.Helper()
	s.look()
	s.exec("UPDATE pull_requests SET standing_since = standing_since - $1 * interval '1 hour'", polls)
	s.look()
}

// next claims the Run that feedback has started, and returns its messages as one.
func (s *story) next() *runnerv1.Message {
	s.t.Helper()
	s.run = s.run.by.claim()
	all := &runnerv1.Message{}
	for _, message := range s.run.GetMessages() {
		if message.GetRun() == s.run.GetRun() {
			all.Text += message.GetText() + "\n"
			all.Comments, all.MergeBase = append(all.Comments, message.GetComments()...), append(all.MergeBase, message.GetMergeBase()...)
		}
	}
	return all
}

func (s *story) runs() int { return len(s.owner.session(storyKey).GetRuns()) }

func containing(texts []string, part string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return !strings.Contains(text, part) })
}

func (p *person) notices(part string) []string {
	p.t.Helper()
	return containing(each(p.log(storyKey), func(e *v1.Event) string { return e.GetNotice().GetText() }), part)
}

// said returns the comments on api's pull request that have those words.
func (s *story) said(part string) []string { return containing(s.host.comments(s.api), part) }
