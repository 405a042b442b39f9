// Package sample is a small repository, a task for it, and a scripted model that does the task
// the way that shows the most: it slips twice, and is caught by the tests and by a reviewer.
package sample

import (
	"embed"
	"io/fs"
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
