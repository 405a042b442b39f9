package sample

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

// Script plays each step of the Blueprint `ticket`. It goes by what the brief says, so it mends the
// README only if the failed test's output really reached it.
func Script(c modeltest.Conversation) modeltest.Turn {
	step, item := c.Step()
	switch brief := c.Task(); {
	case step == "mend" && !strings.Contains(brief, "GET /health is missing from README.md"):
		return turn("", call("finish", input{Outcome: "failed", Summary: "I was not told what failed."}))
	case item == "correctness" && !strings.Contains(brief, "HEAD /health"):
		return turn("", modeltest.Call("finish", `{"summary": "One problem.", "findings": [{"repository": "`+repositoryIn(brief)+`", "path": "app.sh", "line": 10,
			"severity": "major", "text": "Load balancers often probe with `+"`HEAD /health`"+`, which gets a 404."}]}`))
	case step == "inspect" || step == "review":
		return turn("", modeltest.Call("finish", `{"summary": "I found nothing to change.", "findings": []}`))
	case step == "orient":
		return turn("", modeltest.Call("finish", `{"outcome": "done", "summary": "A small change to the router.",
			"results": {"repositories": ["`+repositoryIn(brief)+`"], "components": ["app.sh: routes requests"]}}`))
	case step == "plan":
		return turn("", modeltest.Call("finish", `{"summary": "One new route.",
			"results": {"repositories": ["`+item+`"], "plan": "Add GET /health beside GET /version, answering 200 with a status."}}`))
	}
	return steps[step](c)
}

var repositoryLine = regexp.MustCompile(`The repository (\S+) is at`)

func repositoryIn(brief string) string { return repositoryLine.FindStringSubmatch(brief)[1] }

var steps = map[string]modeltest.Script{
	"plan_review": modeltest.Sequence(turn("", call("finish", input{Outcome: "approved", Summary: "The plan does what was asked, and no more."}))),
	"implement":   implement, "mend": document, "fix": fix, "distill": distill, "follow_up": addTest,
}

const (
	title   = "Add a /health endpoint"
	summary = "`GET /health` answers 200 with `{\"status\":\"ok\"}`, for load balancers and uptime checks."
)

var (
	implement = modeltest.Sequence(
		turn("I'll see how the service routes requests.", call("read", input{Path: "app.sh"})),
		turn("Routes are the arms of one case statement, so I'll add an arm.",
			call("edit", input{Path: "app.sh", Old: `"GET /version")`, New: "\"GET /health\") respond 200 '{\"status\":\"ok\"}' ;;\n\"GET /version\")"}),
			call("shell", input{Command: "sh app.sh GET /health"})),
		turn("", call("finish", input{Outcome: "done", Title: title, Summary: summary, CommitMessage: title})),
	)
	document = modeltest.Sequence(
		turn("The tests want every endpoint in the README, and I left this one out.",
			call("edit", input{Path: "README.md", Old: "| `GET /version`", New: "| `GET /health` | Whether the service is up |\n| `GET /version`"}),
			call("record", input{Kind: "mistake", Text: "A new endpoint fails test.sh until the README lists it."}),
			call("shell", input{Command: TestCommand})),
		turn("", call("finish", input{
			Outcome: "done", Title: title, CommitMessage: "Document the /health endpoint",
			Summary: summary + " The README lists it.",
		})),
	)
	fix = modeltest.Sequence(
		turn("The reviewer is right about HEAD.",
			call("edit", input{Path: "app.sh", Old: `"GET /health")`, New: "\"HEAD /health\") respond 200 '' ;;\n\"GET /health\")"}),
			call("shell", input{Command: "sh app.sh HEAD /health"})),
		turn("", modeltest.Call("finish", `{"outcome": "done", "commit_message": "Answer HEAD /health too",
			"summary": "GET and HEAD /health answer 200, for load balancers and uptime checks. The README lists the endpoint.",
			"answers": [{"id": "F1", "fixed": true, "text": "HEAD now has an arm of its own."}]}`)),
	)
	distill = modeltest.Sequence(
		turn("", call("write", input{Path: ".agents/knowledge/conventions.md", Content: "- test.sh fails for an endpoint that README.md does not list.\n"})),
		turn("", call("finish", input{Outcome: "done", Summary: "Noted that the README must list each endpoint."})),
	)
	addTest = modeltest.Sequence(
		turn("I'll add a case beside the one for /version.",
			call("edit", input{Path: "test.sh", Old: "expect GET /version", New: "expect GET /health '\"status\":\"ok\"'\nexpect GET /version"}),
			call("shell", input{Command: TestCommand})),
		turn("", call("finish", input{
			Outcome: "done", Title: title, CommitMessage: "Test the /health endpoint",
			Summary: summary + " The README lists it, and `test.sh` checks its answer.",
		})),
	)
)

// input has the fields of every tool that the script uses.
type input struct {
	Command       string `json:"command,omitempty"`
	Path          string `json:"path,omitempty"`
	Old           string `json:"old,omitempty"`
	New           string `json:"new,omitempty"`
	Content       string `json:"content,omitempty"`
	Kind          string `json:"kind,omitempty"`
	Text          string `json:"text,omitempty"`
	Outcome       string `json:"outcome,omitempty"`
	Title         string `json:"title,omitempty"`
	Summary       string `json:"summary,omitempty"`
	CommitMessage string `json:"commit_message,omitempty"`
}

func call(tool string, in input) model.Call {
	raw, _ := json.Marshal(in) // only strings
	return modeltest.Call(tool, string(raw))
}

func turn(text string, calls ...model.Call) modeltest.Turn {
	return modeltest.Turn{Text: text, Calls: calls}
}
