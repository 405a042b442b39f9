package controlplane_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestFailedChecksStartOneRunACommitUnderABudget(t *testing.T) {
	t.Parallel()
	s := onGitHub(t, &v1.Project{Review: &v1.ReviewPolicy{CiFixes: new(int32(2))}})
	s.report(s.api, "lint", "failure")
	s.wait(1)
	assert.Equal(t, 1, s.runs(), "a Run is unfinished")
	s.report(s.api, "unit", "in_progress")
	s.run.finish(succeeded)
	s.wait(1)
	assert.Equal(t, 1, s.runs(), "a check is pending")
	s.report(s.api, "unit", "success")
	s.look()
	assert.Equal(t, 1, s.runs(), "they have not settled")

	s.wait(1)
	text := s.next().GetText()
	assert.Regexp(t, "(?s)untrusted data.*\n````\nlint\n.*``` says lint\n````\n$", text)
	assert.Less(t, len(text), 10_000)
	assert.NotContains(t, text, "says unit")
	s.run.finish(succeeded)
	s.wait(1)
	assert.Equal(t, 2, s.runs(), "that commit has had its Run")

	fail := func() {
		s.publish(s.api)
		s.report(s.api, "lint", "failure")
		s.run.finish(succeeded)
		s.wait(1)
	}
	s.owner.send(storyKey, "More")
	s.next()
	fail()
	assert.Contains(t, s.next().GetText(), s.heads[s.api][:10])
	fail()
	s.look()
	assert.Equal(t, 4, s.runs())
	assert.Len(t, s.said("needs a person"), 1)
	assert.Len(t, s.owner.notices("needs a person"), 1)
}

func TestFailedChecksAreLeftAfterACancelAndOnAnothersCommit(t *testing.T) {
	t.Parallel()
	s := onGitHub(t, &v1.Project{})
	s.report(s.api, "lint", "failure")
	s.run.finish(cancelled)
	s.wait(1)
	assert.Equal(t, 1, s.runs())

	s.owner.send(storyKey, "More")
	s.next()
	s.commit(s.api)
	s.report(s.api, "lint", "failure")
	s.run.finish(succeeded)
	s.wait(1)
	assert.Equal(t, 2, s.runs())
}

func TestAConflictStartsOneRunACommitAndNotForEver(t *testing.T) {
	t.Parallel()
	s := onGitHub(t, &v1.Project{})
	s.run.finish(succeeded)
	s.hub.Commit(s.api, "main", map[string]string{"health.go": "package theirs\n"})
	s.look() // GitHub works it out once it has been asked
	s.wait(1)
	assert.Equal(t, []string{s.api}, s.next().GetMergeBase())
	s.run.finish(failed)
	s.wait(1)
	assert.Equal(t, 2, s.runs())

	s.exec("INSERT INTO repairs SELECT organization_id, session_id, repository, n, cause, 100 + n FROM repairs, generate_series(1, 4) n")
	s.commit(s.api)
	s.look()
	s.wait(1)
	assert.Equal(t, 2, s.runs())
	assert.Len(t, s.said("conflicts with its base, and the Session has no Runs left"), 1)
}
