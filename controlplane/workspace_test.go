package controlplane_test

import (
	"errors"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (p *person) workspace() string {
	p.t.Helper()
	return call(p.t, p.GetWorkspace, &v1.GetWorkspaceRequest{}).GetSource()
}

func TestAWorkspaceFileReplacesTheWholeWorkspaceOrNothing(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	p.project(&v1.Project{Name: "shop", Model: "p/m", Workspace: &v1.Workspace{Image: "old"}, Repositories: []*v1.Repository{
		{Url: remote, Workspace: &v1.Workspace{TestCommand: "old"}}, {Url: "git.example.com/acme/web"},
	}})
	const file = "test: make\nrepositories:\n  web:\n    image: node\n"
	set := call(t, p.SetWorkspace, &v1.SetWorkspaceRequest{Project: "Shop", Source: file}).GetProject()
	assert.Equal(t, "p/m", set.GetModel())
	assertProto(t, set, call(t, p.GetProject, &v1.GetProjectRequest{Name: "shop"}).GetProject())
	assert.Equal(t, file, p.workspace())

	_, err := p.SetWorkspace(t.Context(), &v1.SetWorkspaceRequest{Project: "shop", Source: "test: new\nrepositories:\n  wep: {}\n"})
	refusal, _ := errors.AsType[*connect.Error](err)
	require.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
	require.Len(t, refusal.Details(), 1)
	detail, err := refusal.Details()[0].Value()
	require.NoError(t, err)
	assertProto(t, &v1.WorkspaceProblems{Problems: []*v1.WorkspaceProblem{{Line: 3, Message: `the Project has no repository "wep"; did you mean "web"?`}}}, detail)

	refused(t, connect.CodeInvalidArgument, "only the first owner", p.SetWorkspace, &v1.SetWorkspaceRequest{Project: "shop", Source: "allow: db.localhost:5432"})
	refused(t, connect.CodeInvalidArgument, "the file is empty", p.SetWorkspace, &v1.SetWorkspaceRequest{Project: "shop"})
	assert.Equal(t, file, p.workspace())

	p.project(&v1.Project{Name: "other"})
	refused(t, connect.CodeInvalidArgument, "several Projects (other, shop); name one", p.GetWorkspace, &v1.GetWorkspaceRequest{})
}

func TestTheAPIRefusesWhatTheFileDoes(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	for file, w := range map[string]*v1.Workspace{
		"packages: [--force]":          {Packages: []string{"--force"}},
		"variables: {A-B: c}":          {Variables: map[string]string{"A-B": "c"}},
		"services: {db: {command: a}}": {Services: []*v1.Service{{Name: "db", Command: "a"}}},
		"allow: [a.example.com]":       {AllowedHosts: []string{"a.example.com"}},
	} {
		message := refused(t, connect.CodeInvalidArgument, "in the repository api: ", p.UpdateProject,
			updating(&v1.Project{Name: "api", Repositories: []*v1.Repository{{Url: remote, Workspace: w}}}, "repositories"))
		_, cause, _ := strings.Cut(message, ": ")
		refused(t, connect.CodeInvalidArgument, "line 2: "+cause, p.SetWorkspace, &v1.SetWorkspaceRequest{Project: "api", Source: "repositories:\n  api: {" + file + "}"})
	}
}

func TestAProposalChangesNothingAndOutlivesAnUnreadableRepository(t *testing.T) {
	t.Parallel()
	g, p := startGitHub(t), start(t).found(controlplane.Founding{Name: "acme", Local: true})
	g.connect(p, g.Token)
	g.Commit("api", "main", map[string]string{"go.mod": "module api\n\ngo 1.25\n"})
	g.CreateRepository("web", true, map[string]string{"package.json": `{"scripts": {"test": "jest"}}`})
	p.project(&v1.Project{Name: "shop", Repositories: []*v1.Repository{
		{Url: g.front + "/acme/api", Workspace: &v1.Workspace{TestCommand: "make check"}},
		{Url: g.front + "/acme/web"},
		{Url: g.front + "/acme/gone"},
		{Url: "git.example.com/acme/plain"},
	}})
	before := p.workspace()

	proposal := call(t, p.ProposeWorkspace, &v1.ProposeWorkspaceRequest{})
	proposed, notes := proposal.GetProject(), strings.Join(proposal.GetNotes(), "\n")
	assert.True(t, proposal.GetChanged())
	assert.Contains(t, proposed.GetWorkspace().GetImage(), "golang:1.25")
	assert.Equal(t, "make check", proposed.GetRepositories()[0].GetWorkspace().GetTestCommand())
	assert.Contains(t, proposed.GetRepositories()[1].GetWorkspace().GetImage(), "node")
	assert.Contains(t, notes, "gone: Nothing is proposed")
	assert.Regexp(t, "plain: Nothing is proposed.*devboxes forge add", notes)
	assert.Equal(t, before, p.workspace())

	assertProto(t, proposed, call(t, p.SetWorkspace, &v1.SetWorkspaceRequest{Project: "shop", Source: proposal.GetSource()}).GetProject())
	assert.False(t, call(t, p.ProposeWorkspace, &v1.ProposeWorkspaceRequest{}).GetChanged())
}

func TestAnotherAdminCannotHaveTheOwnersFolderRead(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.found(controlplane.Founding{Name: "acme", Local: true}).plainProject("api", t.TempDir())
	other := r.member("acme", "admin")
	assert.Contains(t, call(t, other.ProposeWorkspace, &v1.ProposeWorkspaceRequest{}).GetNotes()[0], "only the owner")
}

func TestACheckNeedsNoModel(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	p.project(&v1.Project{Name: "api"})
	session := call(t, p.CheckWorkspace, &v1.CheckWorkspaceRequest{}).GetSession()
	assert.Equal(t, "workspace-check", session.GetBlueprint())
	run := p.runner("one").claim()
	assert.Equal(t, session.GetKey(), run.GetSessionKey())
	assert.Empty(t, run.GetModels())
}
