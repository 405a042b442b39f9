package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv/mcptest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestATaskboxIsGivenToolsAndShowsItsResults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject(repository(t, t.TempDir()))
	tracker := mcptest.Start(t, mcptest.Options{Header: "X-Key", Value: "the-key"})
	assert.Contains(t, r.fails(2, "tool", "add", "tracker", tracker.URL, "--secret"), "stdin is empty")
	r.piping("\ufeffthe-key\r\n").ok("tool", "add", "tracker", tracker.URL, "--header", "X-Key")
	assert.Regexp(t, `tracker +ready +3 +a secret in X-Key`, r.ok("tool", "list"))

	assert.Contains(t, r.fails(2, "project", "create", "ops", "--taskbox", "--tool", "tracker.whoami=reads"), "for a whole server")
	var created v1.CreateProjectResponse
	r.decode(&created, "project", "create", "ops", "--taskbox", "--tool", "Tracker = Reads")
	assert.Equal(t, map[string]v1.ToolPermission{
		"tracker.*": v1.ToolPermission_TOOL_PERMISSION_APPROVAL, "tracker.search_issues": v1.ToolPermission_TOOL_PERMISSION_ALLOW,
	}, created.GetProject().GetTools())
	r.ok("project", "update", "ops", "--tool", "tracker.search_issues", "--tool", "tracker=reads")
	assert.Contains(t, r.ok("project", "show", "ops"), "tracker.search_issues: a person approves each call")

	waiting := r.start("create", "Count the bugs", "--project", "ops", "--wait")
	waiting.await(&waiting.stdout, "OPS-1")
	runner.claim()
	answer := "Two bugs." + strings.Repeat(" More.", 1000) + " The end."
	_, err := runner.client.Finish(t.Context(), &runnerv1.FinishRequest{
		Lease: runner.assignment.GetLease(), State: v1.RunState_RUN_STATE_SUCCEEDED, Reason: answer[:3999] + "…", Answer: answer,
		Results: []*v1.RunResult{{Step: "work", Name: "worst", Text: "BUG-1"}, {Step: "work", Name: "bugs", List: []string{"BUG-1", "BUG-2"}}},
	})
	require.NoError(t, err)
	for _, shown := range []string{waiting.wait().stderr, r.ok("status", "ops-1")} {
		assert.Equal(t, 1, strings.Count(shown, "Two bugs."))
		assert.Contains(t, shown, "The end.\n  worst: BUG-1\n  bugs:\n  - BUG-1\n  - BUG-2\n")
	}

	r.ok("tool", "delete", "tracker")
	assert.Contains(t, r.fails(1, "create", "Again", "--project", "ops"), `the Project ops names tracker.*, but no tool server is named "tracker"`)
}
