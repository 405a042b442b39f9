package workspace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

func TestRepositoriesShareASandboxWhenTheyShareAnImage(t *testing.T) {
	remote := func(name string, own *v1.Workspace) *runnerv1.Remote {
		return &runnerv1.Remote{Repository: &v1.Repository{Name: name, Workspace: own}}
	}
	plans := workspace.Plans(&runnerv1.Assignment{
		Workspace: &v1.Workspace{
			Image: "golang", TestCommand: "make test", Packages: []string{"jq"}, Variables: map[string]string{"A": "project", "B": "project"},
			Services: []*v1.Service{{Name: "db", Image: "postgres"}},
		},
		Remotes: []*runnerv1.Remote{
			remote("web", &v1.Workspace{Image: "node", TestCommand: "npm test", MemoryBytes: 1 << 30, Services: []*v1.Service{{Name: "db", Image: "mysql"}}}),
			remote("api", &v1.Workspace{Packages: []string{"make"}, MemoryBytes: 1 << 30, Variables: map[string]string{"B": "api"}}),
			remote("jobs", &v1.Workspace{Image: "golang", SetupCommand: "go mod download", Cpus: 8, Services: []*v1.Service{{Name: "cache", Image: "redis"}}}),
		},
	})
	require.Len(t, plans, 2)

	shared := plans[0]
	assert.Equal(t, "golang", shared.GetImage(), "the Project's own comes first")
	assert.Equal(t, []string{"jq", "make"}, shared.GetPackages())
	assert.Equal(t, []string{"A=project", "B=api"}, workspace.Env(shared.GetVariables()))
	assert.EqualValues(t, sandbox.DefaultMemory, shared.GetMemoryBytes(), "one repository's low limit does not starve another")
	assert.InDelta(t, 8, shared.GetCpus(), 0)
	assert.Len(t, shared.GetServices(), 2)
	require.Len(t, shared.WithSetup(), 1)
	assert.Equal(t, "jobs", shared.WithSetup()[0].GetName())

	_, jobs := workspace.Find(plans, "jobs")
	assert.Equal(t, "make test", jobs.GetTestCommand())
	assert.Equal(t, "project", jobs.GetVariables()["B"])

	own, web := workspace.Find(plans, "web")
	assert.Same(t, plans[1], own)
	assert.Equal(t, "npm test", web.GetTestCommand())
	assert.EqualValues(t, 1<<30, own.GetMemoryBytes())
	require.Len(t, own.GetServices(), 1)
	assert.Equal(t, "mysql", own.GetServices()[0].GetImage())
}

func TestWhichFilesAreInputsOfSetup(t *testing.T) {
	isInput := workspace.Inputs(&v1.Workspace{SetupCommand: "cd tools && ./fetch.sh && make deps", SetupInputs: []string{"schema/**/*.sql", "third_party"}})
	for _, file := range []string{
		"go.sum", "web/app/package-lock.json", "requirements-dev.txt", "requirements/base.txt", "app/build.gradle.kts", "patches/left-pad.patch",
		"tools/fetch.sh", "Makefile", "schema/a/b.sql", "third_party/lib/x.c",
	} {
		assert.True(t, isInput(file), file)
	}
	for _, file := range []string{"main.go", "README.md", "tools/other.sh", "docs/requirements.md", "schema/a/b.txt", "package.json.bak"} {
		assert.False(t, isInput(file), file)
	}
}
