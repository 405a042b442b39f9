package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
)

func TestAPrivateSubmoduleIsReadOnceGranted(t *testing.T) {
	w := newWorld(t)
	forge := testenv.Gitea(t)
	lib, err := forge.CreateRepository(w.ctx, "private-lib", true, map[string]string{"lib.txt": "from the library\n"})
	require.NoError(t, err)
	app, err := forge.CreateRepository(w.ctx, "with-submodule", true, map[string]string{"README.md": "hello\n"})
	require.NoError(t, err)
	clone := t.TempDir()
	w.git(clone, "clone", strings.Replace(app, "://", "://user:"+forge.Token+"@", 1), ".")
	w.git(clone, "submodule", "add", "../private-lib.git", "lib")
	w.git(clone, "commit", "-m", "Add the library")
	w.git(clone, "push")
	w.pipe(forge.Token, "forge", "add", "gitea", "--url", forge.URL)
	w.cli("project", "create", "api", "--repo", app, "--test", "cmp lib/lib.txt copy.txt")

	key := w.start(`steps:
  work: {command: {run: cp lib/lib.txt copy.txt}, next: test}
  test: {command: {workspace: test, gate: true}, next: publish}
  publish: {publish: {}}
`, "Copy it")
	w.fails(key)
	assert.Contains(t, w.cli("logs", key), "devboxes project update api --read "+lib)

	w.cli("project", "update", "api", "--read", lib)
	w.cli("send", key, "Try again")
	w.succeeds(key)
	w.git(clone, "fetch")
	assert.Equal(t, "copy.txt", w.git(clone, "diff", "--name-only", "main", "origin/"+w.session(key).GetBranch()))
}
