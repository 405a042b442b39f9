package repo_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/testenv"
)

func TestSevenSandboxesShareARepo(t *testing.T) {
	t.Parallel()
	lib := newProject(t, "")
	p := lfsProject(t, "git -c protocol.file.allow=always submodule add -q "+lib.bare+" lib")
	p.remote.Signer = newKey(t)
	writer := start(t, p.remote, nil)
	writer.agent("printf drawn >logo.bin; echo 1 >one.txt")
	writer.capture()

	ctx, first := t.Context(), writer.State().Work
	var group errgroup.Group
	readers := make([]*run, 6)
	for i := range readers {
		r := &run{Repo: writer.Repo, t: t, box: testenv.Sandbox(t)}
		readers[i] = r
		group.Go(func() error {
			err := r.Checkout(ctx, r.box, true)
			_, diffErr := r.Diff(ctx)
			_, sinceErr := r.ChangedSince(ctx, first)
			_, unresolvedErr := r.Unresolved(ctx)
			_, _, instructionsErr := r.Instructions(ctx)
			r.Notices()
			r.Knowledge()
			return errors.Join(err, diffErr, sinceErr, unresolvedErr, instructionsErr, r.Inspect(ctx, nil))
		})
	}
	for i := range 3 {
		writer.agent(fmt.Sprintf("printf %d | tee new.bin >new.txt", i))
		writer.capture()
		writer.commit("More")
	}
	require.NoError(t, group.Wait())
	for _, r := range readers {
		assert.Equal(t, "drawn1\nb", r.agent("cat logo.bin one.txt lib/b.txt; cmp -s new.bin new.txt || test ! -e new.bin -a ! -e new.txt"))
	}
}

func TestWorkPassesFromSandboxToSandbox(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	r := start(t, p.remote, nil)
	for i := range 3 {
		r.agent(fmt.Sprintf("echo %d >>own.txt; git add own.txt; git commit -qm Own; echo %[1]d >>left.txt", i))
		r.capture()
		r = checkout(t, r.Repo, true)
		before := r.State()
		r.capture()
		assert.Equal(t, before.Head, r.State().Head)
		assert.Equal(t, "?? left.txt", r.agent("git status --porcelain"))
	}
	r.publish("Left")
	assert.Equal(t, "Start, Own, Own, Own, Left", p.subjects())
	assert.Equal(t, "0\n1\n2", shell(t, p.bare, "git show $B:left.txt"))
}
