package controlplane_test

import (
	"fmt"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestAnAllowedHostHasOneSpelling(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	var project *v1.Project
	for _, host := range []string{"Packages.Example.com.", " packages.example.com ", "*.example.org:5432"} {
		project = call(t, p.AllowHost, &v1.AllowHostRequest{Name: "API", Host: host}).GetProject()
	}
	assert.Equal(t, []string{"*.example.org:5432", "packages.example.com"}, project.GetWorkspace().GetAllowedHosts())

	project = call(t, p.DisallowHost, &v1.DisallowHostRequest{Name: "api", Host: "PACKAGES.example.com"}).GetProject()
	assert.Equal(t, []string{"*.example.org:5432"}, project.GetWorkspace().GetAllowedHosts())
	refused(t, connect.CodeNotFound, "not on the Project's list", p.DisallowHost, &v1.DisallowHostRequest{Name: "api", Host: "packages.example.com"})
	refused(t, connect.CodeInvalidArgument, "only the first owner", p.AllowHost, &v1.AllowHostRequest{Name: "api", Host: "admin.localhost"})

	full := &v1.Workspace{}
	for i := range 500 {
		full.AllowedHosts = append(full.AllowedHosts, fmt.Sprintf("host%d.example.com", i))
	}
	p.project(&v1.Project{Name: "full", Workspace: full})
	refused(t, connect.CodeInvalidArgument, "500", p.AllowHost, &v1.AllowHostRequest{Name: "full", Host: "more.example.com"})
}

func TestASecretWithAHostReachesARunnerApartFromTheOthers(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	for says, req := range map[string]*v1.SetSecretRequest{
		"no wildcard":          {Host: "*.example.com", Value: "value"},
		"--host":               {Writes: true, Value: "value"},
		"line break":           {Host: "example.com", Value: "two\nlines"},
		"only the first owner": {Host: "admin.localhost", Value: "value"},
	} {
		req.Name = "KEY"
		refused(t, connect.CodeInvalidArgument, says, p.SetSecret, req)
	}
	call(t, p.SetSecret, &v1.SetSecretRequest{Name: "KEY", Value: "the bound value", Host: "API.example.com"})
	p.create("Work")
	run := p.runner("one").claim()
	assert.Empty(t, run.GetSecrets())
	require.Len(t, run.GetCredentials(), 1)
	assert.Equal(t, "api.example.com", run.GetCredentials()[0].GetHost())
	assert.Equal(t, "the bound value", run.GetCredentials()[0].GetSecret().GetValue())
}

func TestARunGetsOnlyTheTokensOfForgesThatItMayRead(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	for _, host := range []string{"code", "library", "other"} {
		call(t, p.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GIT, Url: host + ".example.org"}, Token: host + "-token"})
	}
	p.project(&v1.Project{
		Name: "web", Repositories: repositories("https://code.example.org/acme/web"),
		Workspace: &v1.Workspace{ReadableRepositories: []string{"git@library.example.org:acme/shared.git"}},
	})
	call(t, p.CreateSession, &v1.CreateSessionRequest{Project: "web", Task: "Work", Blueprint: call(t, p.GetProject, &v1.GetProjectRequest{Name: "api"}).GetProject().GetBlueprint()})

	assert.Equal(t, []string{
		"https://code.example.org code-token [https://code.example.org/acme/web]",
		"https://library.example.org library-token [https://library.example.org/acme/shared]",
		"https://other.example.org  []",
	}, each(p.runner("one").claim().GetForges(), func(f *runnerv1.ForgeAccess) string {
		return fmt.Sprint(f.GetUrl(), " ", f.GetToken(), " ", f.GetRepositories())
	}))
}
