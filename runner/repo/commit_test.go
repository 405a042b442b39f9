package repo_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/repo"
)

func TestAFolderIsCommittedApart(t *testing.T) {
	t.Parallel()
	p, store := newProject(t, "mkdir -p .agents/knowledge; echo old >.agents/knowledge/old.md"), newStore(t, t.TempDir())
	apart := []repo.Apart{{Folder: ".agents/knowledge", Message: "Notes"}, {Folder: "do*s/", Message: "Docs"}}
	for name, c := range map[string]struct{ script, want string }{
		"both":            {"echo x >x; echo n >$K/new.md; rm $K/old.md", "Rest x Notes K/new.md K/old.md"},
		"only the folder": {"echo n >$K/new.md", "Notes K/new.md"},
		"only the rest":   {"echo x >$K.md; mkdir docs; echo x >docs/x", "Rest K.md docs/x"},
		"two folders":     {"mkdir 'do*s'; echo x >'do*s/x'; echo n >>$K/old.md", "Notes K/old.md Docs do*s/x"},
		"an agent's own":  {"echo n >$K/own.md; git add -A; git commit -qm Own; echo x >x", "Own K/own.md Rest x"},
		"nothing":         {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := checkout(t, open(t, store, p.remote, nil), true)
			r.agent("K=.agents/knowledge\n" + c.script)
			r.commit("Rest", apart...)
			log := r.agent("git status --porcelain; git log --reverse --no-renames --name-only --format=%s main..")
			assert.Equal(t, c.want, strings.ReplaceAll(strings.Join(strings.Fields(log), " "), ".agents/knowledge", "K"))
		})
	}
}

func TestChangedSince(t *testing.T) {
	t.Parallel()
	r := start(t, newProject(t, "").remote, nil)
	r.agent("echo 1 >one.txt; echo 2 >two.txt")
	r.capture()
	earlier := r.State().Work
	since := func() []string {
		paths, err := r.ChangedSince(t.Context(), earlier)
		require.NoError(t, err)
		return paths
	}
	r.commit("Both")
	assert.Empty(t, since())

	r.agent("mv two.txt three.txt")
	r.capture()
	assert.Equal(t, []string{"three.txt", "two.txt"}, since())

	_, err := r.ChangedSince(t.Context(), "HEAD")
	assert.ErrorContains(t, err, "is not a commit")
}

func TestTheAuthorMakesEveryCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.remote.Author = repo.Author{Name: `The "#1" bot\ [bot]`, Email: "1+bot[bot]@example.com"}
	published(p)
	assert.Equal(t, `The "#1" bot\ [bot] <1+bot[bot]@example.com>`, shell(t, p.bare, "git log --format='%an <%ae>%n%cn <%ce>' main..$B | sort -u"))

	for _, author := range []repo.Author{{Name: "Two\nlines"}, {Email: "<bot@example.com>"}, {Name: strings.Repeat("x", 256)}} {
		p.remote.Author = author
		assert.ErrorContains(t, openError(t, p.remote, nil), "cannot name the author")
	}
}
