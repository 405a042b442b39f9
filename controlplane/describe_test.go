package controlplane_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// render is more lenient than any forge: it passes all HTML on.
func render(t *testing.T, markdown string) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &page))
	return page.String()
}

func TestTheDescriptionSaysWhatWasChecked(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t))
	req := hub.push(run, "api", "Adds **the endpoint**.")
	commit := "`" + req.GetCommit()[:10] + "`"
	for want, checks := range map[string][]*runnerv1.Check{
		"**Passed** on " + commit + ", run by devboxes in a fresh sandbox:\n\n- `test`: `go test`\n\n": {{Step: "test", Command: "go test"}, {Step: "lint"}},
		"**Not tested:** the Project has no test command, so devboxes ran nothing on " + commit:        {{Step: "test"}},
		"**No Gate** ran on " + commit: nil,
		"**Not passed** on " + commit + ": `test`: `go test`. It fails on the base commit too, and `owner` waived it.\n\nTo ask": {{Step: "test", Command: "go test", WaivedBy: "owner"}},
	} {
		req.Checks = checks
		run.settle(req)
		assert.Contains(t, hub.only().Body, "Adds **the endpoint**.\n\n---\n\n"+want)
		assert.Contains(t, hub.only().Body, "devboxes send API-1")
	}
	assert.Equal(t, "Add a health endpoint", hub.only().Title)
	assert.True(t, hub.only().Draft)
}

func TestTheDescriptionFlagsWhatNeedsACloserReading(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t))
	req := hub.push(run, "api", "A summary")
	run.settle(req)
	assert.NotRegexp(t, "Build files|Knowledge|Findings|One change with", hub.only().Body)

	req.BuildFiles, req.Knowledge, req.Fixed = []string{"Makefile", "go.mod"}, true, 3
	req.Declined = slices.Repeat([]*runnerv1.Declined{{
		Finding: &v1.Finding{Id: "F2", Path: "a.go", Line: 7, Severity: v1.Severity_SEVERITY_MAJOR, Text: "Use a table"}, Reason: strings.Repeat("No need. ", 400),
	}}, 50)
	run.settle(req)
	for _, want := range []string{
		"passing means: `Makefile`, `go.mod`.", "`.agents/knowledge/`", "3 fixed, 50 declined",
		"Declined: **Major** `F2` in `a.go:7`\n\n> Use a table\n\nNo need.", "log has the rest", "To ask for changes",
	} {
		assert.Contains(t, hub.only().Body, want)
	}
}

func TestHostileTextInADescriptionStaysText(t *testing.T) {
	t.Parallel()
	hub := startGitHub(t)
	_, run := hub.begin(start(t))
	req := hub.push(run, "api", "")
	req.Title = "Two\nlines\x00"
	for _, hostile := range []string{
		"<script>alert(1)</script> <img src=x>",
		"![pixel](https://tracker.example.com/p.png)",
		"`` ` </details> <img src=x>\n\n</details>\n\n<script>",
		"Left open:\n\n```sh\nrm -rf",
		"Left open:\n\n<!--",
		"cc @everyone \x00",
	} {
		req.Summary, req.Messages = hostile, []string{hostile}
		req.Checks = []*runnerv1.Check{{Step: "test", Command: strings.ReplaceAll(hostile, "@", "")}}
		quiet := req.GetChecks()[0].GetCommand()
		req.Checks, req.BuildFiles = append(req.Checks, &runnerv1.Check{Step: "lint", WaivedBy: quiet}), []string{quiet}
		req.Declined = []*runnerv1.Declined{{Finding: &v1.Finding{Id: quiet, Path: quiet, Text: hostile}, Reason: hostile}}
		require.Empty(t, run.settle(req).GetProblem())

		page := render(t, hub.only().Body)
		for _, markup := range []string{"<script", "<img", "@everyone", "\x00"} {
			assert.NotContains(t, page, markup, hostile)
		}
		for _, ours := range []string{"<strong>Passed</strong>", "<details>", "</details>", "<code>devboxes send API-1"} {
			assert.Equal(t, 1, strings.Count(page, ours), "%s in %s", ours, page)
		}
		assert.Equal(t, strings.Count(page, "<!--"), strings.Count(page, "-->"), page)
	}
	assert.NotContains(t, hub.only().Title, "\n")
}
