package console

import (
	"errors"
	"fmt"
	"strings"

	"github.com/a-h/templ"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func showProjectWorkspace(v *visit, p *v1.Project) (templ.Component, error) {
	if v.param("show") == "proposal" {
		proposal, err := v.Workspaces.ProposeWorkspace(v.ctx, &v1.ProposeWorkspaceRequest{Project: p.GetName()})
		return projectWorkspace(v, p, proposal.GetSource(), proposal), err
	}
	res, err := v.Workspaces.GetWorkspace(v.ctx, &v1.GetWorkspaceRequest{Project: p.GetName()})
	return projectWorkspace(v, p, res.GetSource(), nil), err
}

func saveWorkspace(v *visit, f *form) (outcome, error) {
	return outcome{Say: projectSaved.Say, Next: v.link("projects", projectName(v), "workspace")}, setProjectWorkspace(v, projectName(v), f.whole("source"))
}

func checkWorkspace(v *visit, _ *form) (outcome, error) {
	res, err := v.Workspaces.CheckWorkspace(v.ctx, &v1.CheckWorkspaceRequest{Project: projectName(v)})
	return outcome{Next: v.link("sessions", res.GetSession().GetKey())}, err
}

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
