package forgetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

const defaultBranch = "main"

type repository struct {
	id      int
	name    string
	dir     string // bare
	private bool
	pulls   []*PullRequest // by number, from 1
}

// CreateRepository makes User's repository name and returns its URL. The files are one commit on
// main; with none, the repository is empty.
func (g *GitHub) CreateRepository(name string, private bool, files map[string]string) (url string) {
	g.t.Helper()
	key := strings.ToLower(name)
	repo := &repository{name: name, dir: filepath.Join(g.dir, key+".git"), private: private}
	require.NoError(g.t, os.Mkdir(repo.dir, 0o700))
	_, err := g.git(repo, "", "init", "--bare", "--template=", "--initial-branch="+defaultBranch)
	require.NoError(g.t, err)
	g.mu.Lock()
	repo.id = len(g.repositories) + 1
	g.repositories[key] = repo
	g.mu.Unlock()
	if len(files) > 0 {
		g.Commit(name, defaultBranch, files)
	}
	return g.URL + "/" + g.User + "/" + name
}

// Commit writes files in one commit on branch, which starts from main if it is new.
func (g *GitHub) Commit(name, branch string, files map[string]string) {
	g.t.Helper()
	repo := g.repository(name)
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter Maintainer <maintainer@example.com> now\ndata <<END\nChange files\nEND\n", branch)
	for _, parent := range []string{branch, defaultBranch} {
		if tip := g.tip(repo, parent); tip != "" {
			fmt.Fprintf(&script, "from %s\n", tip)
			break
		}
	}
	for path, content := range files {
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	_, err := g.git(repo, script.String(), "fast-import", "--quiet", "--date-format=now")
	require.NoError(g.t, err)
}

// Git runs git in the bare repository name and returns what it printed, trimmed.
func (g *GitHub) Git(name string, args ...string) string {
	g.t.Helper()
	out, err := g.git(g.repository(name), "", args...)
	require.NoError(g.t, err)
	return out
}

func (g *GitHub) repository(name string) *repository {
	g.t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	repo := g.repositories[strings.ToLower(name)]
	require.NotNil(g.t, repo, "no repository is named %s", name)
	return repo
}

// tip returns a branch's commit, or nothing if there is no such branch.
func (g *GitHub) tip(repo *repository, branch string) string {
	tip, _ := g.git(repo, "", "show-ref", "--verify", "--hash", "refs/heads/"+branch)
	return tip
}

func (g *GitHub) git(repo *repository, stdin string, args ...string) (string, error) {
	out, err := g.gitBytes(repo, stdin, args...)
	return strings.TrimSpace(string(out)), err
}

func (g *GitHub) gitBytes(repo *repository, stdin string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(g.t.Context(), "git", append([]string{"-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = repo.dir, strings.NewReader(stdin), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w: %s", args[0], err, &stderr)
	}
	return out, nil
}
