package repo_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/repo"
)

func TestATaskBecomesABranch(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git add -A; git commit -qm First; git tag -a v1 -m v1")
	r := start(t, p.remote, nil)
	require.NoError(t, r.CheckPush(t.Context()))
	assert.Equal(t, "refs/heads/main", shell(t, p.bare, "git for-each-ref --format='%(refname)' refs/heads"), "CheckPush changes nothing")

	base := shell(t, p.bare, "git rev-parse main")
	assert.Equal(t, repo.State{BaseBranch: "main", Base: base, Head: base, Work: base}, r.State())
	assert.Equal(t, "## "+branch, r.agent("git status -sb; git fsck --strict --no-dangling"))
	assert.Equal(t, base+"\n"+base+"\n2\nv1", r.agent("git rev-parse main origin/main; git rev-list --count HEAD; git describe --abbrev=0"))

	r.agent("echo more >>a.txt; git commit -qam 'By the agent'; rm b.txt; echo c >c.txt; echo noise >build.log")
	r.publish("The rest\n\nWith a body.")

	assert.Equal(t, "First, Start, By the agent, The rest", p.subjects())
	assert.Equal(t, "devboxes <devboxes@users.noreply.devboxes.invalid>", shell(t, p.bare, "git log --format='%an <%ae>' main..$B | sort -u"))
	assert.Equal(t, base, shell(t, p.bare, "git rev-parse main"))
	assert.Equal(t, []string{"a.txt", "b.txt", "c.txt"}, r.changed())
	stat, err := r.Stat(t.Context())
	require.NoError(t, err)
	assert.Equal(t, repo.Stat{Files: 3, Added: 2, Removed: 1}, stat)
	diff, err := r.Diff(t.Context())
	require.NoError(t, err)
	assert.Equal(t, shell(t, p.bare, "git diff main $B")+"\n", string(diff))
	require.NoError(t, r.Push(t.Context()), "a repeat is harmless")
}

func TestAnyRunnerResumesACheckpoint(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := start(t, p.remote, nil)
	first.agent("echo c >c.txt; git add -A; git commit -qm Committed; echo edit >>a.txt; rm b.txt; echo d >d.txt")
	first.capture()
	tip := p.advance("upstream.txt")

	second := first.resume(p.remote)
	assert.Equal(t, first.State(), second.State())
	assert.Equal(t, " M a.txt\n D b.txt\n?? d.txt", second.agent("git status --porcelain"))
	assert.Equal(t, first.State().Base+"\n"+tip, second.agent("git rev-parse main origin/main"))
	assert.Equal(t, []string{"a.txt", "b.txt", "c.txt", "d.txt"}, second.changed())

	gate := checkout(t, second.Repo, false)
	assert.Equal(t, first.State().Head, gate.agent("git rev-parse HEAD; git status --porcelain"))

	require.NoError(t, os.WriteFile(filepath.Join(p.clone, "work.bundle"), first.State().Bundle, 0o600))
	assert.Equal(t, first.State().Work, p.person("git fetch -q work.bundle work; git rev-parse FETCH_HEAD"), "plain git reads the bundle")
}

func TestAwkwardNames(t *testing.T) {
	t.Parallel()
	names := []string{"-", "--force", ":(top)x", "a b/c  d.txt ", "line\nbreak", `quote"back\slash`, "star*", "\xff.bin", "日本語/é.txt"}
	r := start(t, newProject(t, "").remote, nil)
	for _, name := range names {
		require.NoError(t, r.box.WriteFile(t.Context(), r.Dir()+"/"+strings.ToValidUTF8(name, "invalid"), strings.NewReader(name)))
	}
	r.agent(`mv invalid.bin "$(printf '\377.bin')"`)
	r.publish("Add")
	assert.ElementsMatch(t, names, r.changed())

	r.agent(`for f in ./* ./*/*; do if [ -f "$f" ]; then echo more >>"$f"; fi; done`)
	r.commit("Edit")
	assert.Empty(t, r.agent("git status --porcelain"))
}

func TestLineEndingsAreNotChanges(t *testing.T) {
	t.Parallel()
	// The files are committed before the attributes that they contradict, as often happens.
	p := newProject(t, `printf 'a\r\nb\r\n' | tee plain.md auto.js 'te[x]t "file".c' lf.sh >/dev/null
		printf 'a\r\nb\n' >mixed.bat; printf 'a\nb\n' >clean.bat
		git add -A; git commit -qm Files
		printf '*.js text=auto\n*.c text\n*.sh eol=lf\n*.bat text eol=crlf\n' >.gitattributes
		git add .gitattributes; git commit -qm Attributes; git push -q origin main; exit`)
	r := start(t, p.remote, nil)
	assert.Equal(t, "a\r\nb\r", r.agent("cat clean.bat"), "attributes still apply")

	assert.Empty(t, r.agent("touch -t 203001010000 ./*; git status --porcelain"))
	r.capture()
	assert.Empty(t, r.changed())

	r.agent(`printf 'c\r\n' | tee -a ./*.c clean.bat`)
	r.capture()
	stat, err := r.Stat(t.Context())
	require.NoError(t, err)
	assert.Equal(t, repo.Stat{Files: 2, Added: 2}, stat)
}

func TestAPersonsCheckoutAsTheRemote(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git add -A; git commit -qm First")
	shallow := filepath.Join(t.TempDir(), "my app")
	shell(t, p.clone, `git clone -q --depth 1 "file://$PWD" '`+shallow+`'; echo unsaved >'`+shallow+`/a.txt'`)
	r := start(t, remoteAt(t, shallow), nil)
	r.agent("git log >/dev/null; echo c >c.txt")
	r.publish("Change")
	assert.Equal(t, "c\n M a.txt", shell(t, shallow, "git show $B:c.txt; git status --porcelain"))

	shell(t, shallow, "git checkout -q $B")
	r.agent("echo d >d.txt")
	r.commit("More")
	assert.ErrorContains(t, r.Push(t.Context()), "switch that folder to another branch")
}

func TestDiffIsCutVisibly(t *testing.T) {
	t.Parallel()
	r := start(t, newProject(t, "").remote, nil)
	r.agent("seq 1 500000 >numbers.txt")
	r.capture()
	diff, err := r.Diff(t.Context())
	require.NoError(t, err)
	assert.InDelta(t, repo.MaxDiff-10, len(diff), 10)
	assert.Regexp(t, `\n\+\d{6}\n\[The diff is cut here.*\]\n$`, string(diff[len(diff)-100:]))
	stat, err := r.Stat(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 500000, stat.Added)
}
