package workspace_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/workspace"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const megabyte = 1_000_000

// shelf makes real snapshots of a megabyte each.
type shelf struct {
	*workspace.Snapshots
	t      *testing.T
	driver sandbox.Driver
	dir    string
	made   atomic.Int32
}

func newShelf(t *testing.T, budget int64) *shelf {
	t.Parallel()
	s := &shelf{t: t, driver: testenv.Bubblewrap(t), dir: t.TempDir()}
	var err error
	s.Snapshots, err = workspace.NewSnapshots(s.driver, s.dir, budget)
	require.NoError(t, err)
	return s
}

func (s *shelf) recipe(key string) workspace.Recipe {
	return workspace.Recipe{Key: key, Waiting: func() {}, Make: func() error {
		s.made.Add(1)
		box, err := sandbox.Open(s.t.Context(), s.driver, sandbox.Spec{})
		if err != nil {
			return err
		}
		_, err = box.Exec(s.t.Context(), sandbox.Command{Args: []string{"sh", "-c", "head -c 1000000 /dev/zero >file"}})
		return errors.Join(err, box.Keep(s.t.Context(), key))
	}}
}

func (s *shelf) use(key string) (release func()) {
	release, err := s.Use(s.t.Context(), s.recipe(key))
	assert.NoError(s.t, err)
	return release
}

func (s *shelf) kept() []string {
	sizes, err := s.driver.Sizes(s.t.Context())
	require.NoError(s.t, err)
	return slices.Sorted(maps.Keys(sizes))
}

func (s *shelf) collected() []string {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	require.NoError(s.t, s.Collect(ctx))
	return s.kept()
}

func TestASnapshotIsMadeOnceUnlessThatFailsOrIsAskedFor(t *testing.T) {
	s := newShelf(t, 10*megabyte)
	failing := s.recipe("a")
	failing.Make = func() error { return assert.AnError }
	release, err := s.Use(t.Context(), failing)
	release()
	require.ErrorIs(t, err, assert.AnError)

	var runs sync.WaitGroup
	for range 5 {
		runs.Go(func() { s.use("a")() })
	}
	runs.Wait()
	assert.EqualValues(t, 1, s.made.Load())

	afresh := s.recipe("a")
	afresh.Afresh = true
	release, err = s.Use(t.Context(), afresh)
	release()
	require.NoError(t, err)
	assert.EqualValues(t, 2, s.made.Load())

	require.NoError(t, s.driver.Forget(t.Context(), "a"))
	s.use("a")()
	assert.EqualValues(t, 3, s.made.Load(), "one that someone pruned is made again")
}

func TestTheLongestUnusedGoFirstAndNoneThatARunHolds(t *testing.T) {
	s := newShelf(t, 2.5*megabyte)
	for _, key := range []string{"a", "b", "a", "c"} {
		s.use(key)()
	}
	assert.Equal(t, []string{"a", "c"}, s.collected())

	releases := []func(){s.use("d"), s.use("e"), s.use("f")}
	assert.Equal(t, []string{"d", "e", "f"}, s.collected(), "over the budget, while they are in use")
	for _, release := range releases {
		release()
	}
	assert.Equal(t, []string{"e", "f"}, s.collected())

	assert.True(t, s.Yield(t.Context()))
	assert.Equal(t, []string{"f"}, s.kept())
	defer s.use("f")()
	assert.False(t, s.Yield(t.Context()))
}

func TestAStaleSnapshotGoesEvenUnderTheBudget(t *testing.T) {
	s := newShelf(t, 10*megabyte)
	s.use("old")()
	s.use("new")()
	lastMonth := time.Now().AddDate(0, -1, 0)
	require.NoError(t, os.Chtimes(filepath.Join(s.dir, "old"), lastMonth, lastMonth))
	assert.Equal(t, []string{"new"}, s.collected())
}
