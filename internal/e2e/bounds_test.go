package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestARunnerKeepsItsOwnBounds(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	github := forgetest.StartGitHub(t)
	files := map[string]string{"README.md": "hello\n"}
	inside, outside := github.CreateRepository("api", false, files), github.CreateRepository("api-private", false, files)
	w.runner("one", "--only-image", "golang:*", "--only-host", "*.example.com,db.example.org:5432", "--only-repo", inside)
	sound := []string{"--image", "docker.io/library/golang:1.26", "--allow", "a.example.com,*.b.example.com:443,db.example.org:5432"}
	w.cli(append([]string{"project", "create", "api", "--blueprint", "quick", "--repo", inside}, sound...)...)
	const idle = "steps: {idle: {command: {run: 'true'}}}"
	w.succeeds(w.start(idle, "Idle"))

	for _, beyond := range [][]string{
		{"--only-image", "--image", "example.com/golang:1.26"},
		{"--only-image", "--image", ""},
		{"--only-image", "--service", "redis"},
		{"--only-host", "--allow", "example.com"},
		{"--only-host", "--allow", "a.example.com:22"},
		{"--only-host", "--allow", "*.example.org:5432"},
		{"--only-repo", "--repo", outside},
	} {
		w.cli(append([]string{"project", "update", "api", "--service", ""}, sound...)...)
		w.cli("project", "update", "api", beyond[1], beyond[2])
		assert.Contains(t, w.fails(w.start(idle, "Idle")), beyond[0], beyond)
	}
}

func TestKeysMayLiveOnTheRunnerAlone(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	github := forgetest.StartGitHub(t)
	scripted, elsewhere := modeltest.Start(modelKey, oneEdit), modeltest.Start("", modeltest.Sequence(finish("Nothing.")))
	defer scripted.Close()
	defer elsewhere.Close()
	file := func(content string) string {
		name := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(name, []byte("\ufeff"+content+"\r\n"), 0o600))
		return name
	}
	w.runner("one", "--model-key", scripted.URL+"="+file(modelKey), "--model-key", elsewhere.URL+"/ours="+file(modelKey), "--git-token", github.URL+"/"+github.User+"="+file(github.Token))
	w.cli("provider", "add", "maker", "--api", "messages", "--url", "https://api.anthropic.com")
	w.cli("provider", "add", "anthropic", "--api", "messages", "--url", scripted.URL)
	w.cli("project", "create", "api", "--blueprint", "quick", "--repo", github.CreateRepository("api", true, map[string]string{"README.md": "hello\n"}))

	key := w.cli("create", "Work", "--wait")
	assert.Equal(t, "agent", github.Git("api", "show", w.session(key).GetBranch()+":log.txt"))

	w.cli("provider", "add", "anthropic", "--api", "messages", "--url", elsewhere.URL)
	w.cli("create", "Work", "--wait")
	assert.Empty(t, elsewhere.Refusals(), "it would refuse any key, and the Runner's does not follow the provider")
}

func TestASecretWithAHostMayLiveOnTheRunnerAlone(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	private := w.site("private")
	file := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(file, []byte("only-on-the-runner\n"), 0o600))
	w.runner("one", "--secret", "TOKEN@"+private.host+"="+file)
	w.project("--test", `echo "token [$TOKEN]"; busybox wget -qO- --header "Authorization: $TOKEN" http://`+private.host)

	assert.Contains(t, w.fails(w.start(justTest, "Test")), "token []", "it is for Projects that allow its host")
	w.cli("project", "allow", "api", private.host)
	assert.Contains(t, w.succeeds(w.start(justTest, "Test")), "hello from private ***")
	assert.Equal(t, []string{"GET only-on-the-runner"}, private.requests())
}

func TestAWildcardBoundOpensNothingToSetup(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	private := w.site("wiki.corp")
	w.runner("one", "--only-host", strings.Replace(private.host, "wiki", "*", 1))
	w.project("--setup", "busybox wget -qO- http://"+private.host, "--test", "true")
	assert.Contains(t, w.fails(w.start(justTest, "Test")), "the setup of api exited")
	assert.Empty(t, private.requests())
}
