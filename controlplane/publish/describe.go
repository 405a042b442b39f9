package publish

import (
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// describe writes a pull request's description. The agent's account comes first, and below the
// rule is what devboxes itself saw, so a reviewer can tell a claim from an observation.
func describe(session db.Session, req *runnerv1.ProposeRequest) string {
	var parts []string
	if summary := strings.TrimSpace(req.GetSummary()); summary != "" {
		parts = append(parts, forge.Inert(summary), "---")
	}
	parts = append(parts, checks(req))
	if len(req.GetMessages()) > 0 {
		parts = append(parts, "<details><summary>What was asked</summary>")
		for _, message := range req.GetMessages() {
			parts = append(parts, forge.Quote(message))
		}
		parts = append(parts, "</details>")
	}
	parts = append(parts, "To ask for changes: "+forge.Code(fmt.Sprintf(`devboxes send %s "…"`, session.Key)))
	return strings.Join(parts, "\n\n")
}

func checks(req *runnerv1.ProposeRequest) string {
	commit := forge.Code(req.GetCommit()[:10])
	var passed []string
	for _, check := range req.GetChecks() {
		if check.GetCommand() != "" {
			passed = append(passed, fmt.Sprintf("- %s: %s", forge.Code(check.GetStep()), forge.Code(check.GetCommand())))
		}
	}
	switch {
	case len(passed) > 0:
		return fmt.Sprintf("**Passed** on %s, run by devboxes in a fresh sandbox:\n\n%s", commit, strings.Join(passed, "\n"))
	case len(req.GetChecks()) > 0:
		return fmt.Sprintf("**Not tested:** the Project has no test command, so devboxes ran nothing on %s.", commit)
	default:
		return fmt.Sprintf("**No Gate** ran on %s: the Blueprint has none.", commit)
	}
}
