// Package sample is a small repository, a task for it, and a scripted model that does the task
// the way that shows the most: it slips once, is caught by the tests, and mends it.
package sample

import (
	"embed"
	"encoding/json"
	"io/fs"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

// What a person types.
const (
	Task        = "Add a /health endpoint"
	FollowUp    = "Also add a test"
	TestCommand = "sh test.sh"
)

//go:embed repository
var repository embed.FS

// Files returns the repository's files, by path.
func Files() map[string]string {
	files := map[string]string{}
	entries, _ := fs.ReadDir(repository, "repository") // embedded, so neither read can fail
	for _, entry := range entries {
		content, _ := repository.ReadFile("repository/" + entry.Name())
		files[entry.Name()] = string(content)
	}
	return files
}

// Script chooses its turns by what the brief says, so it mends the README only if the failed
// test's output really reached it.
func Script(c modeltest.Conversation) modeltest.Turn {
	switch brief := c.Task(); {
	case strings.Contains(brief, FollowUp):
		return addTest(c)
	case strings.Contains(brief, "GET /health is missing from README.md"):
		return document(c)
	}
	return implement(c)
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
			call("shell", input{Command: TestCommand})),
		turn("", call("finish", input{
			Outcome: "done", Title: title, CommitMessage: "Document the /health endpoint",
			Summary: summary + " The README lists it.",
		})),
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
