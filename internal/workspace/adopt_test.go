package workspace_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/workspace"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestWhatAProjectSetsWinsOverAProposal(t *testing.T) {
	t.Parallel()
	p := parse(t, `{test: ours, packages: [jq], variables: {A: ours}, services: {db: "postgres:17", queue: {command: q, port: 1}}, repositories: {api: {setup: own}}}`)
	p.Repositories = p.GetRepositories()[:1]
	before := workspace.Format(p)
	proposal := parse(t, `
image: node
test: theirs
setup: theirs
packages: [git, jq]
variables: {A: theirs, B: theirs}
services: {db: mysql, pg: "docker.io/library/postgres:15", bus: {image: nats, port: 1}, cache: redis}
allow: [elsewhere.example.com]
read: [git.example.com/acme/private]`).GetWorkspace()

	adopted, notes := workspace.Adopt(p, []*v1.Workspace{proposal})
	assert.Equal(t, workspace.Format(parse(t, `
image: node
test: ours
packages: [jq, git]
variables: {A: ours, B: theirs}
services: {db: "postgres:17", queue: {command: q, port: 1}, cache: redis}
repositories: {api: {setup: own}}`)), workspace.Format(adopted))
	assert.Equal(t, []string{
		`Left out the service "pg", as the Project has "db" for that.`, `Left out the service "bus", as the Project has "queue" for that.`,
	}, notes)
	assert.Equal(t, before, workspace.Format(p))

	again, _ := workspace.Adopt(adopted, []*v1.Workspace{proposal})
	assertProto(t, adopted, again)
}

func TestOnlyTheUnsoundPartsOfAProposalAreLeftOut(t *testing.T) {
	t.Parallel()
	p := &v1.Project{Repositories: []*v1.Repository{{Name: "api"}}}
	adopted, notes := workspace.Adopt(p, []*v1.Workspace{{
		Image: "${IMAGE}", SetupCommand: strings.Repeat("x", 10001), TestCommand: "make test\r\n", Packages: []string{"--force", "jq"},
		Variables: map[string]string{"a.b": "c", "LATIN": "caf\xe9", "CI": "1"},
		Services:  []*v1.Service{{Name: "localhost", Image: "redis"}, {Name: "DB", Image: "postgres"}},
	}})
	assert.Equal(t, "packages:\n  - jq\ntest: make test\nvariables:\n  CI: \"1\"\nservices:\n  db: postgres\n", workspace.Format(adopted))
	if culprits := []string{"${IMAGE}", "setup", "--force", "LATIN", "a.b", "localhost"}; assert.Len(t, notes, len(culprits)) {
		for i, culprit := range culprits {
			assert.Contains(t, notes[i], culprit)
		}
	}
}

func TestSeveralRepositoriesShareTheCommonestImage(t *testing.T) {
	t.Parallel()
	p := &v1.Project{Repositories: []*v1.Repository{{Name: "web"}, {Name: "api"}, {Name: "worker"}, {Name: "docs"}}}
	proposals := []*v1.Workspace{{Image: "node", Packages: []string{"-y"}}, {Image: "golang", TestCommand: "go test"}, {Image: "golang"}, nil}
	adopted, notes := workspace.Adopt(p, proposals)
	assert.Equal(t, "image: golang\nrepositories:\n  web:\n    image: node\n  api:\n    test: go test\n", workspace.Format(adopted))
	if assert.Len(t, notes, 1) {
		assert.Regexp(t, `^web: .*"-y"`, notes[0])
	}

	p.Workspace = &v1.Workspace{Image: "ours"}
	adopted, _ = workspace.Adopt(p, proposals)
	assert.Equal(t, "image: ours\nrepositories:\n  api:\n    test: go test\n", workspace.Format(adopted))
}
