package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/a-h/templ"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func showProjectWorkspace(v *visit, p *v1.Project) (templ.Component, error) {
	stored, err := v.Workspaces.GetWorkspace(v.ctx, &v1.GetWorkspaceRequest{Project: p.GetName()})
	if err != nil || v.param("show") != "proposal" {
		return projectWorkspace(v, p, stored.GetSource(), nil), err
	}
	proposal, err := v.Workspaces.ProposeWorkspace(v.ctx, &v1.ProposeWorkspaceRequest{Project: p.GetName()})
	if err != nil && v.page.Failed != nil { // what was typed matters more
		return projectWorkspace(v, p, stored.GetSource(), nil), nil
	}
	return projectWorkspace(v, p, stored.GetSource(), proposal), err
}

func workspaceDigest(source string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

// saveWorkspace refuses, once, to bury a change that came after the editor was opened. The file holds the
// allowed hosts, so an old one would allow again what has been disallowed.
func saveWorkspace(v *visit, f *form) (outcome, error) {
	stored, err := v.Workspaces.GetWorkspace(v.ctx, &v1.GetWorkspaceRequest{Project: projectName(v)})
	if err != nil {
		return outcome{}, err
	}
	if now := stored.GetSource(); workspaceDigest(now) != f.text("base") && now != f.whole("source") && v.can("workspace.set") { // or the role is the reason
		return outcome{}, wrong("source", errors.New("the Workspace or its hosts have changed since you opened this page; read it in another tab, or save again to replace it"))
	}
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
