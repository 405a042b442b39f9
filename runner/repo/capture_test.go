package repo_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/repo"
)

func TestCaptureLeavesTheSandboxAlone(t *testing.T) {
	t.Parallel()
	r := start(t, newProject(t, "").remote, nil)
	r.agent("echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; rm b.txt; echo new >c.txt; echo soon >d.txt; git add -N d.txt")
	const everything = "git status --porcelain=v2 --branch; git ls-files -s; git for-each-ref; cat ./*"
	before := r.agent(everything)

	assert.Empty(t, r.capture())
	first := r.State()
	assert.Equal(t, before, r.agent(everything))
	assert.Equal(t, []string{"a.txt", "b.txt", "c.txt", "d.txt"}, r.changed())

	r.capture()
	assert.Equal(t, first, r.State())

	r.agent("git reset -q --hard; git clean -qf")
	r.capture()
	assert.Equal(t, repo.State{BaseBranch: "main", Base: first.Base, Head: first.Base, Work: first.Base}, r.State())
}

// Each case starts with p.txt published, and with upstream.txt on a base branch that has moved on.
func TestWhateverAnAgentDoesItsFilesAreKept(t *testing.T) {
	t.Parallel()
	template := newProject(t, "mkdir dir; echo f >dir/f")
	first := start(t, template.remote, nil)
	first.agent("echo p >p.txt")
	first.publish("Published")
	template.advance("upstream.txt")

	for name, c := range map[string]struct {
		script, notice string
		changed        []string
	}{
		"amends":        {"echo x >x; git add x; git commit -q --amend -m Amended", "rewritten", []string{"p.txt", "x"}},
		"resets":        {"git reset -q --hard main; echo x >x", "rewritten", []string{"x"}},
		"switches":      {"git checkout -qb other; echo x >x; git add x; git commit -qm X", "left on other", []string{"p.txt", "x"}},
		"detaches":      {"git checkout -q --detach; git branch -qD $B; echo x >x", "left on (detached)", []string{"p.txt", "x"}},
		"orphans":       {"git checkout -q --orphan fresh; echo x >x", "rewritten", []string{"p.txt", "x"}},
		"merges base":   {"git merge -q origin/main; echo x >x", "", []string{"p.txt", "x"}},
		"half merges":   {"git merge -q --no-commit origin/main; echo x >x", "unfinished", []string{"p.txt", "x"}},
		"rebases":       {"git rebase -q origin/main; echo x >x", "rewritten", []string{"p.txt", "x"}},
		"deletes .git":  {"rm -rf .git; echo x >x", "restored", []string{"p.txt", "x"}},
		"replaces .git": {"rm -rf .git; git init -q; echo x >x; git add -A", "restored", []string{"p.txt", "x"}},
		"deletes index": {"rm .git/index; echo x >x", "", []string{"p.txt", "x"}},
		"leaves a lock": {"touch .git/index.lock; echo x >x", "", []string{"p.txt", "x"}},
		"untracks":      {"echo b.txt >>.gitignore; git rm -q --cached b.txt", "", []string{".gitignore", "b.txt", "p.txt"}},
		"swaps kinds":   {"rm a.txt; mkdir a.txt; echo x >a.txt/x; rm -r dir; ln -s a.txt dir; chmod +x b.txt", "", []string{"a.txt", "a.txt/x", "b.txt", "dir", "dir/f", "p.txt"}},
		"half rebases": {
			`echo x >x; git add x; git commit -qm X; echo y >y; git add y; git commit -qm Y
			GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~2; test ! -e y`,
			"unfinished",
			[]string{"p.txt", "x", "y"},
		},
		"adds hooks and config": {
			`mkdir .git/hooks; for h in pre-commit reference-transaction post-index-change; do printf '#!/bin/sh\ntouch hooked; exit 1' >.git/hooks/$h; done
			chmod +x .git/hooks/*; git config commit.gpgSign true; git config status.showUntrackedFiles no; git config core.fsmonitor 'touch hooked'; echo x >x`,
			"",
			[]string{"p.txt", "x"},
		},
		"nests repositories": {
			`git init -q one; echo x >one/x; echo noise >one/n.log; git init -q one/two; echo y >one/two/y
			git init -q three; cd three; echo z >z; git add z; git -c user.name=a -c user.email=a commit -qm Z; cd ..; git add three`,
			"plain files",
			[]string{"one/two/y", "one/x", "p.txt", "three/z"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bare := t.TempDir()
			require.NoError(t, os.CopyFS(bare, os.DirFS(template.bare)))
			r := start(t, remoteAt(t, bare), new(first.State()))
			r.agent(c.script)
			if notices := r.capture(); c.notice == "" {
				assert.Empty(t, notices)
			} else {
				assert.Contains(t, notices, c.notice)
			}
			assert.Equal(t, c.changed, r.changed())

			_, err := r.Commit(t.Context(), r.box, "More")
			require.NoError(t, err)
			assert.Equal(t, "## "+branch, r.agent("test ! -e hooked; test ! -e .git/rebase-merge; git -c core.fsmonitor= -c core.hooksPath=/dev/null status -sb -unormal"))
			require.NoError(t, r.Inspect(t.Context(), nil))
			require.NoError(t, r.Push(t.Context()))
			assert.Equal(t, c.changed, strings.Fields(shell(t, bare, "git diff --name-only --no-renames main...$B")))
			shell(t, bare, "git merge-base --is-ancestor "+first.State().Head+" $B; git fsck --strict")
		})
	}
}

func TestAnAgentsOwnConflictIsNotPublished(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := start(t, p.remote, nil)
	first.agent("echo ours >b.txt")
	first.publish("Published")
	p.advance("b.txt")

	r := first.resume(p.remote)
	r.agent("! git merge -q origin/main")
	r.commit("More")
	assert.ErrorContains(t, r.Inspect(t.Context(), nil), "b.txt: conflict markers")
}

func TestBuildOutputIsLeftOut(t *testing.T) {
	t.Parallel()
	r := start(t, newProject(t, program+" >tool; "+program+" >patched; echo 1 >>patched; head -c 11000000 /dev/zero >data").remote, nil)
	r.agent(program + ` >server; echo 2 >>server; printf '\317\372\355\376 mac' >mac
		{ printf MZ; head -c 58 /dev/zero; printf '\100\0\0\0PE\0\0'; } >app.exe
		head -c 10485761 /dev/zero >big; head -c 10485760 /dev/zero >fits
		seq -f 'MZ is a text file %g' 9 >mz.txt; : >empty; ln -s server link
		mkdir bin; mv tool bin/; echo 3 >>patched; echo 4 >>data; git add mac`)

	notices := r.commit("Change")
	assert.Equal(t, "Left out as build output: app.exe (a compiled program), big (a new file over 10 MiB), mac (a compiled program), server (a compiled program)", notices)
	assert.Equal(t, []string{"bin/tool", "data", "empty", "fits", "link", "mz.txt", "patched", "tool"}, r.changed())
	assert.Equal(t, "app.exe\nbig\nmac\nserver", r.agent("git ls-files -o"), "the files stay in the sandbox")
	assert.Empty(t, r.capture(), "a notice is given once")
	assert.NoError(t, r.Inspect(t.Context(), nil))
}

func TestAFailedCaptureKeepsTheLastState(t *testing.T) {
	t.Parallel()
	// The first word of a tree's entry is its mode, the second its name.
	const commitEntry = `tree=$(printf '%s\0%s' "$entry" aaaaaaaaaaaaaaaaaaaa | git hash-object -t tree -w --literally --stdin)
		git update-ref HEAD $(git commit-tree -m Good -p $(git commit-tree -m Bad -p HEAD $tree) HEAD^{tree})`
	for name, c := range map[string]struct{ script, want string }{
		"too large":     {"for f in 1 2 3 4; do head -c 9000000 /dev/urandom >$f; done; git config core.compression 0", "limit of 32 MiB"},
		"too many":      {"mkdir deps; cd deps; seq 20001 | xargs touch", "the limit is 20000"},
		"no folder":     {`rm -rf "$PWD"`, "/workspace/app was deleted"},
		"broken config": {"echo '[' >>.git/config", "bad config line"},
		"missing blob":  {"entry='100644 x'\n" + commitEntry, "malformed"},
		"a .git entry": {
			`blob=$(git rev-parse HEAD:a.txt); tree=$(printf '100644 blob %s\t.git\n' $blob | git mktree)
			git update-ref HEAD $(git commit-tree -m Good -p $(git commit-tree -m Bad -p HEAD $tree) HEAD^{tree})`,
			"hasDotgit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, newProject(t, "").remote, nil)
			r.agent("echo kept >kept.txt")
			r.capture()
			before := r.State()

			r.agent(c.script)
			_, err := r.Capture(t.Context(), r.box)
			require.ErrorContains(t, err, c.want)
			assert.Equal(t, before, r.State())
		})
	}
}

func TestAnUndoneCaptureIsTakenAgain(t *testing.T) {
	t.Parallel()
	r := start(t, newProject(t, "").remote, nil)
	before := r.State()
	r.agent("echo c >c.txt")
	r.capture()
	r.Undo(before)
	assert.Equal(t, before, r.State())
	r.capture()
	assert.Equal(t, []string{"c.txt"}, r.changed())
}
