package repo_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/repo"
)

// published returns a Run that has pushed one.txt and two.txt, a commit each.
func published(p *project) *run {
	r := start(p.t, p.remote, nil)
	r.agent("echo 1 >one.txt; git add -A; git commit -qm One; echo 2 >two.txt")
	r.publish("Two")
	return r
}

func TestWorkContinuesOnWhatPeopleDid(t *testing.T) {
	t.Parallel()
	const upstream = "git checkout -q main; echo u >up.txt; git add -A; git commit -qm Upstream; git push -q origin main; git checkout -q $B\n"
	for name, c := range map[string]struct {
		person, subjects, changed, notice string
		commits                           int
	}{
		"nothing":   {person: upstream, subjects: "Start, One, Two, Three, Four", changed: "four one three two"},
		"a commit":  {person: "echo h >human.txt; git add -A; git commit -qm Human; git push -q", subjects: "Start, One, Two, Human, Three, Four", changed: "four human one three two", commits: 1},
		"a merge":   {person: upstream + "git merge -q main -m Merge; git push -q", subjects: "Start, One, Two, Merge, Three, Four", changed: "four one three two", commits: 1},
		"a rebase":  {person: upstream + "git rebase -q main; git push -qf", subjects: "Start, Upstream, One, Two, Three, Four", changed: "four one three two", commits: 2},
		"a rewind":  {person: "git reset -q --hard HEAD~; git push -qf", subjects: "Start, One, Three, Four", changed: "four one three"},
		"a removal": {person: "git rebase -q --onto main HEAD~; git push -qf", subjects: "Start, Two, Three, Four", changed: "four three two", commits: 1},
		"our work":  {person: "echo 3 >three.txt; git add -A; git commit -qm Same; git push -q", subjects: "Start, One, Two, Same, Four", changed: "four one three two", commits: 1},
		"a deletion": {
			person:   "git push -q origin :$B; git -C ../app.git gc -q --prune=now",
			subjects: "Start, One, Two, Three, Four", changed: "four one three two", notice: "creates it again",
		},
		"a squash merge": {
			person:   "git checkout -q main; git merge -q --squash $B; git commit -qm Squashed; git push -q origin main :$B",
			subjects: "Start, Squashed, Three, Four", changed: "four three", notice: "merged and deleted",
		},
		"a force-pushed base": {
			person:   "git checkout -q main; git commit -q --amend -m Reworded; git push -qf origin main",
			subjects: "Start, One, Two, Three, Four", changed: "four one three two", notice: "main was force-pushed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "")
			r := published(p)
			r.agent("echo 3 >three.txt; git add -A; git commit -qm Three; echo 4 >four.txt")
			r.capture()
			p.person("git checkout -q $B\n" + c.person)

			// The branch may move between two Runs, or while one works.
			next := open(t, newStore(t, t.TempDir()), p.remote, new(r.State()))
			between, err := next.Sync(t.Context(), nil)
			require.NoError(t, err)
			during := r.sync()
			assert.Equal(t, during, between)
			assert.Equal(t, c.commits, during.Commits)
			assert.Equal(t, c.notice == "", len(during.Notices) == 0, during.Notices)
			assert.Contains(t, strings.Join(during.Notices, "\n"), c.notice)

			const picture = "git log --format='%s %T'; git status --porcelain"
			assert.Equal(t, r.agent(picture), checkout(t, next, true).agent(picture))
			assert.Equal(t, "?? four.txt", r.agent("git status --porcelain"))
			r.publish("Four")
			assert.Equal(t, c.subjects, p.subjects())
			assert.Equal(t, c.changed, strings.ReplaceAll(strings.Join(r.changed(), " "), ".txt", ""))
		})
	}
}

func TestAPushNeverOverwritesPeople(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	r := start(t, p.remote, nil)
	for _, file := range []string{"first", "later"} {
		r.agent("echo ours >ours-" + file)
		r.commit("Ours")
		theirs := p.person("git checkout -qB $B $(git rev-parse -q --verify origin/$B || echo main); echo h >" + file + "; git add -A; git commit -qm Human; git push -q origin $B; git rev-parse HEAD")

		require.ErrorIs(t, r.Push(t.Context()), repo.ErrMoved)
		assert.Equal(t, theirs, shell(t, p.bare, "git rev-parse $B"))
		r.publish("")
	}
	assert.Equal(t, "Start, Human, Ours, Human, Ours", p.subjects())
}

func TestAConflictKeepsAllWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	r := published(p)
	r.agent(`echo 3 >three.txt; git add -A; git commit -qm Clean
		echo ours >two.txt; git commit -qam Clashing
		echo 4 >four.txt; git add -A; git commit -qm After; echo 5 >five.txt`)
	p.person("git checkout -q $B; echo theirs >two.txt; git commit -qam Human; git push -q")

	assert.Equal(t, repo.Synced{Commits: 1, Conflicts: []string{"two.txt"}}, r.sync())
	const marked = "<<<<<<< session\nours\n=======\ntheirs\n>>>>>>> branch"
	assert.Equal(t, marked, r.agent("cat two.txt"))

	r = r.resume(p.remote)
	assert.Equal(t, marked+"\n3\n4\n5", r.agent("cat two.txt three.txt four.txt five.txt"))
	unresolved, err := r.Unresolved(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"two.txt"}, unresolved)

	r.commit("Unresolved")
	err = r.Inspect(t.Context(), nil)
	require.ErrorIs(t, err, repo.ErrUnpublishable)
	require.ErrorContains(t, err, "two.txt: conflict markers")

	r.agent("echo both >two.txt")
	r.publish("Resolved")
	assert.Equal(t, "Start, One, Two, Human, Clean, Unresolved", p.subjects())
	assert.Equal(t, "both", shell(t, p.bare, "git show $B:two.txt"), "the resolution takes the markers' place")
	assert.Empty(t, r.State().Conflicts)
}

func TestAnAgentsMergeOfTheBaseSurvivesAReplay(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	first := published(p)
	tip := p.advance("upstream.txt")
	r := first.resume(p.remote)
	r.agent("git merge -q origin/main; echo 3 >three.txt")
	p.person("git checkout -q $B; echo h >human.txt; git add -A; git commit -qm Human; git push -q")

	r.sync()
	assert.Equal(t, tip, r.State().Base)
	assert.Equal(t, "?? three.txt", r.agent("git status --porcelain"))
	r.publish("Three")
	assert.Equal(t, "human.txt\none.txt\nthree.txt\ntwo.txt", shell(t, p.bare, "git diff --name-only main...$B"))
}

func TestAPushJustBeforeACrashIsRecognised(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ person, subjects string }{
		"untouched": {"", "Start, One, Two, Three, Four"},
		"added to":  {"echo h >three.txt; git commit -qam Human; git push -q", "Start, One, Two, Three, Human, Four"},
		"reworded":  {"git commit -q --amend -m Reworded; git push -qf", "Start, One, Two, Reworded, Four"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "")
			crashed := published(p)
			crashed.agent("echo 3 >three.txt")
			crashed.commit("Three")
			checkpoint := crashed.State()
			require.NoError(t, crashed.Push(t.Context()))
			require.NoError(t, open(t, newStore(t, t.TempDir()), p.remote, &checkpoint).Push(t.Context()), "a repeat is harmless")
			p.person("git checkout -q $B\n" + c.person)

			r := start(t, p.remote, &checkpoint)
			r.agent("echo 4 >four.txt")
			r.publish("Four")
			assert.Equal(t, c.subjects, p.subjects())
		})
	}
}

func TestAForcePushedBase(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git add -A; git commit -qm First; echo leaked >leak.txt")
	store := newStore(t, t.TempDir())
	first := checkout(t, open(t, store, p.remote, nil), true)
	first.agent("echo 1 >one.txt; git add -A; git commit -qm One; echo 2 >two.txt")
	first.capture()
	p.person("git reset -q --hard HEAD~; git push -qf origin main")

	fresh := checkout(t, open(t, store, p.remote, nil), true)
	fresh.agent("! git cat-file -e " + first.State().Base)

	r := checkout(t, open(t, store, p.remote, new(first.State())), true)
	assert.Equal(t, []string{"main was force-pushed. The work has been moved onto it."}, r.sync().Notices)
	r.agent("test ! -e leak.txt")
	r.publish("Two")
	assert.Equal(t, "First, One, Two", p.subjects())

	shell(t, p.bare, "git gc -q --prune=now")
	assert.ErrorContains(t, openError(t, p.remote, new(first.State())), "a force-push has removed")
}

func TestALargePushByAPersonStaysOutOfTheCheckpoint(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git config core.compression 0; git -C ../app.git config core.compression 0; git -C ../app.git config receive.unpackLimit 1")
	r := published(p)
	p.person("git checkout -q $B; head -c 34000000 /dev/urandom >video; git add -A; git commit -qm Video; git push -q")
	r.agent("echo 3 >three.txt")
	r.sync()
	assert.Less(t, len(r.State().Bundle), 1000)
	assert.Equal(t, "34000000\n3", r.resume(p.remote).agent("wc -c <video; cat three.txt"))
}
