package forge_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/internal/detect"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestFilesAreEnoughToPropose(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		s.create(s.name+"-files", map[string]string{
			"my app/go.mod":   "module example.com/api\n\n// " + strings.Repeat("long ", 40) + "\ngo 1.24\n",
			"compose.yaml":    "services:\n  db:\n    image: postgres:17\n",
			"docs/deep/a.txt": "never listed",
		})
		requests := 0
		counted := s.connect(s.url, s.readOnlyToken(), func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			requests++
			return send()
		})
		files, err := counted.Files(t.Context(), s.user+"/"+s.name+"-files", "")
		require.NoError(t, err)
		proposal, err := detect.Propose(t.Context(), files)
		require.NoError(t, err)
		assert.Equal(t, "golang:1.24", proposal.Workspace.GetImage())
		assert.Len(t, proposal.Workspace.GetServices(), 1)
		assert.Equal(t, 6, requests, "the repository, the branch, two folders and two files")
	})
}

func TestFilesAreOfTheChosenBranch(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		s.branch("release-1")
		for name, want := range map[string][]string{"": {"README.md"}, head: {"README.md", "devboxes"}, "release-1": {"README.md", "release-1"}} {
			files, err := s.forge().Files(t.Context(), s.user+"/"+s.name, name)
			require.NoError(t, err)
			entries, err := files.List(t.Context(), "")
			require.NoError(t, err)
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name)
				assert.Equal(t, entry.Name == "devboxes", entry.Mode.IsDir())
			}
			assert.ElementsMatch(t, want, names)

			readme := entries[slices.Index(names, "README.md")]
			data, err := files.Read(t.Context(), readme.ID, 2)
			require.NoError(t, err)
			assert.Equal(t, "ap", string(data))
		}
	})
}

func TestFilesSayWhyTheyCannotBeRead(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		s.create(s.name+"-empty", nil)
		for _, c := range []struct{ token, name, branch, want string }{
			{s.token, s.name, "absent", "has no branch absent"},
			{s.token, s.name, "devboxes", "has no branch devboxes"},
			{s.token, s.name, "main#x", "has no branch main#x"},
			{s.token, s.name, "../../x", "branch"},
			{s.token, s.name + "-empty", "", "has no commits"},
			{s.token, s.name + "-absent", "", "cannot find"},
			{"expired", s.name, "", "refused the token"},
		} {
			_, err := s.connect(s.url, c.token, nil).Files(t.Context(), s.user+"/"+c.name, c.branch)
			var failure *forge.Error
			require.ErrorAs(t, err, &failure, c.want)
			assert.Contains(t, failure.Message, c.want)
			assert.True(t, failure.Permanent)
		}
	})
}

// crowd returns a tree of n files in git mktree's format, given one's ID and the length of a name.
func crowd(n, length int, blob string) string {
	var tree strings.Builder
	for i := range n {
		fmt.Fprintf(&tree, "100644 blob %s\t%0*d\n", blob, length, i)
	}
	return tree.String()
}

func TestGiteaListsAFolderOfSeveralPages(t *testing.T) {
	t.Parallel()
	s, g := giteaSite(t), testenv.Gitea(t)
	dir := t.TempDir()
	git := func(stdin string, args ...string) string { return runGit(t, dir, stdin, args...) }
	git("", "init", "--bare")
	blob := git("module example.com/api\ngo 1.24\n", "hash-object", "-w", "--stdin")
	tree := git(crowd(1000, 4, blob)+"100644 blob "+blob+"\tgo.mod\n", "mktree")
	remote := strings.Replace(g.URL, "://", "://"+g.User+":"+g.Token+"@", 1) + "/" + g.User + "/" + s.name
	git("", "push", remote, git("Add files", "commit-tree", tree)+":refs/heads/wide")

	files, err := s.forge().Files(t.Context(), s.user+"/"+s.name, "wide")
	require.NoError(t, err)
	proposal, err := detect.Propose(t.Context(), files)
	require.NoError(t, err)
	assert.Equal(t, "golang:1.24", proposal.Workspace.GetImage())
}

func TestGitHubFolderTooLargeToListIsSkipped(t *testing.T) {
	t.Parallel()
	g := forgetest.StartGitHub(t)
	s := githubSite(t, g)
	git := func(stdin string, args ...string) string {
		return runGit(t, g.Git(s.name, "rev-parse", "--absolute-git-dir"), stdin, args...)
	}
	blob := git("module example.com/api\ngo 1.24\n", "hash-object", "-w", "--stdin")
	// Long names fill an answer sooner than many.
	data, api := git(crowd(4300, 4000, blob), "mktree"), git("100644 blob "+blob+"\tgo.mod\n", "mktree")
	root := git("040000 tree "+data+"\tdata\n040000 tree "+api+"\tapi\n", "mktree")
	git("", "branch", "wide", git("Add files", "commit-tree", root))

	files, err := s.forge().Files(t.Context(), s.user+"/"+s.name, "wide")
	require.NoError(t, err)
	proposal, err := detect.Propose(t.Context(), files)
	require.NoError(t, err)
	assert.Equal(t, "golang:1.24", proposal.Workspace.GetImage())
	assert.Contains(t, strings.Join(proposal.Notes, "\n"), `"data" is too large to list`)
}

func runGit(t *testing.T, dir, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.Env = dir, strings.NewReader(stdin), &stderr, []string{"PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(out))
}
