package console

import (
	"errors"
	"fmt"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// setProjectWorkspace puts a file's problems at the field `source`.
func setProjectWorkspace(v *visit, project, source string) error {
	_, err := v.Workspaces.SetWorkspace(v.ctx, &v1.SetWorkspaceRequest{Project: project, Source: source})
	var lines []string
	for _, problem := range detail(err, &v1.WorkspaceProblems{}).GetProblems() {
		lines = append(lines, fmt.Sprintf("Line %d: %s", problem.GetLine(), problem.GetMessage()))
	}
	if len(lines) > 0 {
		return wrong("source", errors.New(strings.Join(lines, "\n")))
	}
	return about("source", err)
}
