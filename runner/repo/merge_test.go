package repo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/runner/repo"
)

// mergeBase starts the next Run, on another Runner, with a merge of the base branch.
func (r *run) mergeBase(remote repo.Remote) (*run, repo.Synced) {
	r.t.Helper()
	next := open(r.t, newStore(r.t, r.t.TempDir()), remote, new(r.State()))
	_, err := next.Sync(r.t.Context(), nil)
	require.NoError(r.t, err)
	synced, err := next.MergeBase(r.t.Context())
	require.NoError(r.t, err)
	return checkout(r.t, next, true), synced
}

// assertMerged checks the remote's branch: it has main and the commit, and never had markers.
func (p *project) assertMerged(commit string) {
	p.t.Helper()
	shell(p.t, p.bare, `git merge-base --is-ancestor main $B; git merge-base --is-ancestor `+commit+` $B; git fsck --strict
		! git grep -e '^<<<<<<<' -e '^>>>>>>>' $(git rev-list $B)`)
}

func TestMergeBase(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := published(p)
	first.agent("echo 3 >three.txt")
	first.capture()
	same, synced := first.mergeBase(p.remote)
	assert.Zero(t, synced)
	assert.Equal(t, first.State(), same.State())

	tip := p.advance("upstream.txt")
	r, synced := first.mergeBase(p.remote)
	assert.Equal(t, repo.Synced{Commits: 1}, synced)
	assert.Equal(t, tip, r.State().Base)
	assert.Equal(t, "upstream\n?? three.txt", r.agent("cat upstream.txt; git status --porcelain"))
	assert.Equal(t, []string{"one.txt", "three.txt", "two.txt"}, r.changed())
	r.publish("Three")
	assert.Equal(t, "Start, One, Two, Merge main, Three", p.subjects())
	p.assertMerged(first.State().Pushed)
}

func TestMergeBaseWithNoWorkMakesNoCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := start(t, p.remote, nil)
	tip := p.advance("upstream.txt")
	r, _ := first.mergeBase(p.remote)
	assert.Equal(t, repo.State{BaseBranch: "main", Base: tip, Head: tip, Work: tip}, r.State())
}

func TestMergeBaseLeavesOutWhatAForcePushRemoved(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git add -A; git commit -qm First; echo leaked >leak.txt")
	first := published(p)
	p.person("git reset -q --hard HEAD~; echo u >up.txt; git add -A; git commit -qm Upstream; git push -qf origin main")
	r, _ := first.mergeBase(p.remote)
	r.publish("")
	assert.Equal(t, "one.txt\ntwo.txt", shell(t, p.bare, "git diff --name-only main...$B"))
	p.assertMerged(first.State().Pushed)
}

func TestAConflictWithTheBaseIsNeverPushed(t *testing.T) {
	t.Parallel()
	const resolve = "echo both | tee one.txt >two.txt\n"
	for name, c := range map[string]struct{ agent, person, subjects string }{
		"resolved":             {agent: resolve, subjects: "Merge main"},
		"with more work":       {agent: resolve + "echo 3 >three.txt", subjects: "Merge main, More"},
		"in several commits":   {agent: "echo 3 >three.txt; git add -A; git commit -qm Three; echo both >one.txt; git commit -qam Half\n" + resolve, subjects: "Merge main, Three"},
		"amended":              {agent: resolve + "git commit -qa --amend -m Amended", subjects: "Amended"},
		"squashed":             {agent: resolve + "git reset -q --soft origin/$B; git commit -qam Squashed", subjects: "Squashed, Merge main"},
		"rebuilt on the base":  {agent: resolve + "git reset -q --soft origin/main; git commit -qam Rebuilt", subjects: "Merge main"},
		"while a person works": {agent: resolve, person: "git checkout -q $B; echo h >h; git add -A; git commit -qm Human; git push -q", subjects: "Human, Merge main"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "")
			first := published(p)
			p.person("echo theirs | tee one.txt two.txt >up.txt; git add -A; git commit -qm Upstream; git push -q origin main")
			r, synced := first.mergeBase(p.remote)
			assert.Equal(t, repo.Synced{Commits: 1, Conflicts: []string{"one.txt", "two.txt"}}, synced)
			r.commit("Nothing")

			r = r.resume(p.remote)
			assert.Equal(t, "<<<<<<< session\n2\n=======\ntheirs\n>>>>>>> branch", r.agent("cat two.txt"))
			unresolved, err := r.Unresolved(t.Context())
			require.NoError(t, err)
			assert.Equal(t, synced.Conflicts, unresolved)
			require.ErrorContains(t, r.Inspect(t.Context(), nil), "one.txt, two.txt: conflict markers")

			r.agent(c.agent)
			p.person(c.person)
			r.publish("More")
			assert.Equal(t, "Start, One, Two, "+c.subjects, p.subjects())
			assert.Equal(t, "both\nboth\ntheirs", shell(t, p.bare, "git show $B:one.txt $B:two.txt $B:up.txt"))
			assert.NotContains(t, r.changed(), "up.txt")
			p.assertMerged(first.State().Pushed)
		})
	}
}

func TestMarkersInAnEarlierCommitAreRefusedUntilItIsRewritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := start(t, p.remote, nil)
	const file = `"$(printf 'odd\t*')"`
	first.agent("echo ours >" + file)
	first.publish("Ours")
	p.advance(file)
	r, _ := first.mergeBase(p.remote)
	r.agent("git rm -q -- " + file + "; git commit -qm Drop")
	r.capture()
	require.ErrorContains(t, r.Inspect(t.Context(), nil), `"odd\t*": conflict markers`)
	r.publish("")
	p.assertMerged(first.State().Pushed)
}

func TestAnAgentMayUndoTheMerge(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := published(p)
	p.advance("upstream.txt")
	p.advance("two.txt")
	r, _ := first.mergeBase(p.remote)
	r.agent("git reset -q --hard origin/$B; echo more >>two.txt")
	assert.Equal(t, "The merge of main was undone.", r.capture())
	assert.Equal(t, []string{"one.txt", "two.txt"}, r.changed())
}

func TestWhatTheBaseBringsIsNotTheSessions(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	p := newProject(t, "seq 100 >data")
	first := start(t, p.remote, nil)
	first.agent("sed -i 1s/1/ours/ a.txt data; echo ours >b.txt")
	first.publish("Ours")
	p.person("echo " + secret + " | tee -a a.txt .env >b.txt; " + program + ` >tool; git mv data moved
		head -c 11000000 /dev/zero >large; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; mkdir lib
		git add -A; git commit -qm 'Use ` + secret + `'; git push -q origin main`)

	r, _ := first.mergeBase(p.remote)
	r.agent("printf 'ours\n" + secret + "\n' >b.txt")
	assert.Empty(t, r.commit("Resolve"))
	assert.Equal(t, []string{"a.txt", "b.txt", "moved"}, r.changed())
	require.NoError(t, r.Inspect(t.Context(), mask.New(secret)))

	r.agent("echo again " + secret + " >>a.txt; git commit -qa --amend --no-edit")
	r.commit("")
	assert.ErrorContains(t, r.Inspect(t.Context(), mask.New(secret)), "a.txt: a secret")
}
