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

func TestWorkBesideWhatSetupLeftIsKeptAndWorkOverItIsToldOf(t *testing.T) {
	t.Parallel()
	r := setUp(t, open(t, newStore(t, t.TempDir()), newProject(t, "echo dist >>.gitignore").remote, nil), `mkdir -p src/gen big/many web/node_modules/a dist
		touch src/gen/a package-lock.json web/node_modules/a/a.js dist/app.js; (cd big/many; seq 501 | xargs touch)`)
	require.NoError(t, r.Checkout(t.Context(), r.box, true))
	overlooked := func() string { return strings.Join(r.Overlooked(t.Context(), r.box), "\n") }
	assert.Empty(t, overlooked())

	r.agent("touch src/main.py src/gen/b big/mine web/mine big/many/new web/node_modules/new dist/new other.log; echo own >package-lock.json")
	r.capture()
	assert.Equal(t, []string{"big/mine", "src/gen/b", "src/main.py", "web/mine"}, r.changed())
	assert.Contains(t, overlooked(), ": big/many/new, package-lock.json, web/node_modules/new. ")
	assert.Empty(t, overlooked(), "each is told of once")

	r.agent("echo '*.log' >.gitignore; git add -f package-lock.json")
	r.capture()
	assert.Contains(t, r.changed(), "package-lock.json")
	assert.Contains(t, overlooked(), ": dist/new. ", "git itself no longer ignores it")
}

func TestRestoreUndoesASetupThatRanOnTheWork(t *testing.T) {
	t.Parallel()
	first := start(t, newProject(t, "echo registry >.npmrc; echo old >yarn.lock").remote, nil)
	first.agent("echo committed >a.txt; git commit -qam Turn; echo uncommitted >a.txt; echo new >new; rm yarn.lock; touch kept.log; git add -f kept.log")
	first.capture()
	before := first.State()
	const setup = "echo token >>.npmrc; echo setup | tee a.txt new yarn.lock made; rm b.txt; git add -A; git commit -qm Setup"

	for _, script := range []string{setup, setup + "; rm -rf .git"} {
		r := checkout(t, first.Repo, true)
		r.agent(script)
		require.NoError(t, r.Restore(t.Context(), r.box, true))
		assert.Equal(t, "registry\nuncommitted\nb\nnew\nsetup", r.agent("test ! -e yarn.lock; cat .npmrc a.txt b.txt new made"))
		assert.Empty(t, r.capture())
		assert.Equal(t, before.Head, r.State().Head)
		assert.Equal(t, []string{"a.txt", "kept.log", "new", "yarn.lock"}, r.changed())
	}

	gate := checkout(t, first.Repo, false)
	gate.agent(setup)
	require.NoError(t, gate.Restore(t.Context(), gate.box, false))
	assert.Equal(t, before.Head+"\ncommitted\nold", gate.agent("git status --porcelain; git rev-parse HEAD; cat a.txt yarn.lock"))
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
