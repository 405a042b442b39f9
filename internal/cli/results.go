package cli

import (
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// showResults says why a Run waits or how it ended, with its answer and its named results. Beside a
// pull request, which holds the answer, a result gets one line.
func showResults(to *screen.Screen, session *v1.Session, run *v1.Run) {
	proposed := len(session.GetPullRequests()) > 0
	reason, answer := run.GetReason(), run.GetAnswer()
	// A reason may end with the answer, cut short.
	if at := strings.Index(reason, answer[:min(len(answer), 1000)]); at >= 0 && !strings.Contains(reason, answer) {
		reason = reason[:at] + answer
	} else if at < 0 && !proposed && run.GetState() == v1.RunState_RUN_STATE_SUCCEEDED {
		reason = strings.TrimSpace(reason + "\n\n" + answer)
	}
	to.Indented(reason)

	results := run.GetResults()
	for _, result := range results {
		name, value := result.GetName(), result.GetText()
		if slices.ContainsFunc(results, func(other *v1.RunResult) bool { return other != result && other.GetName() == name }) {
			name = result.GetStep() + "." + name
		}
		switch list := result.GetList(); {
		case proposed:
			value = " " + firstLine(value+strings.Join(list, ", "))
		case len(list) > 0:
			value = "\n- " + strings.Join(list, "\n- ")
		default:
			value = " " + value
		}
		to.Indented(name + ":" + value)
	}
}
