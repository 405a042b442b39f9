// Package workspace checks a Project's Workspaces, and reads and writes them as one YAML file.
//
// The rules are written once, on the messages. The file only knows the line of each value, so it
// and the API refuse the same things.
package workspace

import (
	"errors"
	"fmt"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// MaxSize is the largest file, in bytes. It bounds a Project's Workspaces however they were set,
	// so that each has a file.
	MaxSize = 512 << 10
	// maxVariableBytes leaves most of a process's environment to secrets and arguments.
	maxVariableBytes = 256 << 10
)

var errTooLarge = fmt.Errorf("as a file, the Workspace is larger than %d KiB; move long scripts into the repository", MaxSize>>10)

// Tidy checks the Workspaces of a Project and its repositories, and gives each value its one
// spelling. Its error is for the person who set them.
func Tidy(project *v1.Project) error {
	if flaws := tidy(project.GetWorkspace(), ofProject); len(flaws) > 0 {
		return errors.New(flaws[0].String())
	}
	for _, repository := range project.GetRepositories() {
		if flaws := tidy(repository.GetWorkspace(), ofRepository); len(flaws) > 0 {
			return fmt.Errorf("in the repository %s: %s", repository.GetName(), flaws[0])
		}
		repository.Workspace = unlessEmpty(repository.GetWorkspace())
	}
	if len(Format(project)) > MaxSize {
		return errTooLarge
	}
	return nil
}
