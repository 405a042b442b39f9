package repo_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/repo"
	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	branch = "devboxes/task-0a1b2c3d"
	// program is shell text that prints the start of an ELF file.
	program = `printf '\177ELF\2\1\1\0'`
)

// shell runs a script on the host, as a person with no git configuration, and trims its output.
func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "B=" + branch, "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=Reviewer", "GIT_AUTHOR_EMAIL=reviewer@example.com",
		"GIT_COMMITTER_NAME=Reviewer", "GIT_COMMITTER_EMAIL=reviewer@example.com",
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", script, out, &stderr)
	return strings.TrimSpace(string(out))
}

// project is a bare repository, and a person's clone of it.
type project struct {
	t           testing.TB
	bare, clone string
	remote      repo.Remote
}

// newProject makes a repository whose main branch has a.txt, b.txt and whatever setup adds.
func newProject(t testing.TB, setup string) *project {
	t.Helper()
	dir := t.TempDir()
	p := &project{t: t, bare: filepath.Join(dir, "app.git"), clone: filepath.Join(dir, "clone")}
	shell(t, dir, `git init -q --template= --bare -b main app.git; git init -q --template= -b main clone; cd clone
		git remote add origin ../app.git
		seq 1 20 >a.txt; echo b >b.txt; echo '*.log' >.gitignore
		`+setup+`
		git add -A; git commit -q --allow-empty -m Start; git push -q --tags origin main`)
	p.remote = remoteAt(t, p.bare)
	return p
}

func remoteAt(t testing.TB, address string) repo.Remote {
	t.Helper()
	url, err := giturl.Parse(address)
	require.NoError(t, err)
	return repo.Remote{Tenant: "one", Project: "api", Name: "app", URL: url, Branch: branch}
}

// person runs a script in the clone, after a fetch.
func (p *project) person(script string) string {
	p.t.Helper()
	return shell(p.t, p.clone, "git fetch -qp origin\n"+script)
}

// advance adds a commit to main that writes one file.
func (p *project) advance(file string) string {
	p.t.Helper()
	return p.person(`git checkout -q main; echo upstream >` + file + `; git add -A; git commit -qm Upstream; git push -q origin main; git rev-parse HEAD`)
}

func newStore(t testing.TB, dir string) *repo.Store {
	t.Helper()
	store, err := repo.NewStore(dir, egress.Policy{Local: true})
	require.NoError(t, err)
	return store
}

func open(t testing.TB, store *repo.Store, remote repo.Remote, state *repo.State) *repo.Repo {
	t.Helper()
	r, err := store.Open(t.Context(), remote, state)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func openError(t testing.TB, remote repo.Remote, state *repo.State) error {
	t.Helper()
	_, err := newStore(t, t.TempDir()).Open(t.Context(), remote, state)
	require.Error(t, err)
	return err
}

// run is a Repo and a sandbox that has it checked out.
type run struct {
	*repo.Repo
	t   testing.TB
	box *sandbox.Sandbox
}

// start begins a Run on a runner that has never seen the repository.
func start(t testing.TB, remote repo.Remote, state *repo.State) *run {
	t.Helper()
	return checkout(t, open(t, newStore(t, t.TempDir()), remote, state), true)
}

func checkout(t testing.TB, r *repo.Repo, withWork bool) *run {
	t.Helper()
	box := testenv.Sandbox(t)
	require.NoError(t, r.Checkout(t.Context(), box, withWork))
	return &run{Repo: r, t: t, box: box}
}

// resume starts the next Run from this one's checkpoint.
func (r *run) resume(remote repo.Remote) *run {
	r.t.Helper()
	return start(r.t, remote, new(r.State()))
}

// agent runs a script in the checkout, and returns its output less the last newline.
func (r *run) agent(script string) string {
	r.t.Helper()
	var stdout, stderr bytes.Buffer
	exit, err := r.box.Exec(r.t.Context(), sandbox.Command{
		Args: []string{"sh", "-ec", script}, Dir: r.Dir(), Env: []string{"B=" + branch, "GIT_EDITOR=true"}, Stdout: &stdout, Stderr: &stderr,
	})
	require.NoError(r.t, err)
	require.Zero(r.t, exit.Code, "%s\n%s%s", script, &stdout, &stderr)
	return strings.TrimSuffix(stdout.String(), "\n")
}

func (r *run) capture() string {
	r.t.Helper()
	notices, err := r.Capture(r.t.Context(), r.box)
	require.NoError(r.t, err)
	return strings.Join(notices, "\n")
}

func (r *run) commit(message string, apart ...repo.Apart) string {
	r.t.Helper()
	notices, err := r.Commit(r.t.Context(), r.box, message, apart...)
	require.NoError(r.t, err)
	require.Equal(r.t, branch+" "+r.State().Head, r.agent(`echo $(git symbolic-ref --short HEAD) $(git rev-parse HEAD); git status --porcelain -uno | grep -v '^A' || true`))
	return strings.Join(notices, "\n")
}

func (r *run) sync() repo.Synced {
	r.t.Helper()
	synced, err := r.Sync(r.t.Context(), r.box)
	require.NoError(r.t, err)
	return synced
}

// publish does what a publish step does.
func (r *run) publish(message string) {
	r.t.Helper()
	r.commit(message)
	require.Empty(r.t, r.sync().Conflicts)
	require.NoError(r.t, r.Inspect(r.t.Context(), nil))
	require.NoError(r.t, r.Push(r.t.Context()))
}

func (r *run) changed() []string {
	r.t.Helper()
	paths, err := r.Changed(r.t.Context())
	require.NoError(r.t, err)
	return paths
}

// subjects returns the first-parent history of the Session's branch on the remote, oldest first.
func (p *project) subjects() string {
	p.t.Helper()
	return strings.ReplaceAll(shell(p.t, p.bare, `git log --first-parent --reverse --format=%s $B`), "\n", ", ")
}
