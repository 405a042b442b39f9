package repo_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/repo"
)

// setUp runs a script on the base commit, and returns the sandbox as a snapshot would keep it.
func setUp(t testing.TB, r *repo.Repo, script string) *run {
	t.Helper()
	disk := &run{Repo: r, t: t, box: testenv.Sandbox(t)}
	require.NoError(t, r.CheckoutBase(t.Context(), disk.box))
	disk.agent(script)
	require.NoError(t, r.Vacate(t.Context(), disk.box))
	return disk
}

const listFiles = `find . -type f -o -type l | LC_ALL=C sort | tr '\n' ' '`

func TestWhatSetupLeavesIsNeverCommitted(t *testing.T) {
	t.Parallel()
	p := newProject(t, "mkdir src doc web; echo s >src/s; echo d >doc/d; echo deps >web/.gitignore")
	first := start(t, p.remote, nil)
	first.agent("git rm -rq doc web b.txt; echo file >doc; mkdir b.txt; echo x >b.txt/x; git add -A; git commit -qm Turn; mkdir .venv; echo mine >.venv/mine")
	first.capture()

	r := setUp(t, first.Repo, `test "$(git rev-parse HEAD)" = `+first.State().Base+`; if git cat-file -e `+first.State().Head+`; then exit 1; fi
		mkdir -p .venv/bin web/deps; touch .venv/bin/python 'src/[gen] *.go ' doc/built web/deps/x setup.log staged
		echo changed >>a.txt; echo src >>.gitignore; git add staged`)
	assert.Equal(t, "./.venv/bin/python ./doc/built ./setup.log ./src/[gen] *.go  ./staged ./web/deps/x ", r.agent(listFiles))

	require.NoError(t, r.Checkout(t.Context(), r.box, true))
	assert.Equal(t, "A  .venv/mine\n20\nfile", r.agent("git status --porcelain; tail -n 1 a.txt; cat doc"))
	r.agent("echo new >src/g.go")
	r.commit("Change")
	r.agent("rm -rf .git")
	r.publish("Nothing")
	assert.Equal(t, []string{".venv/mine", "b.txt", "b.txt/x", "doc", "doc/d", "src/g.go", "web/.gitignore"}, r.changed())
	assert.Empty(t, r.agent("git status --porcelain; test -f .venv/bin/python"))
}

func TestSetupMayDeleteTheGitFolder(t *testing.T) {
	t.Parallel()
	r := setUp(t, open(t, newStore(t, t.TempDir()), newProject(t, "").remote, nil), "rm -rf .git; touch built")
	assert.Equal(t, "./built ", r.agent(listFiles))
}

func TestFingerprintFollowsMatchingFilesAndSubmodules(t *testing.T) {
	t.Parallel()
	p, store := newProject(t, "echo 1 >go.sum"), newStore(t, t.TempDir())
	after := func(script string) string {
		p.person(script + "; git commit -q --allow-empty -m Change; git push -q origin main")
		r := open(t, store, p.remote, nil)
		digest, err := r.Fingerprint(t.Context(), r.State().Base, func(path string) bool { return strings.HasSuffix(path, ".sum") })
		require.NoError(t, err)
		return digest
	}
	last := after("true")
	assert.Equal(t, last, after("echo more >>a.txt; git add a.txt"))
	for _, change := range []string{"echo 2 >go.sum; git add go.sum", "git mv go.sum other.sum", "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib"} {
		next := after(change)
		assert.NotEqual(t, last, next, change)
		last = next
	}
}
