package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// DefaultBudget is the bytes of snapshots that a Runner keeps, unless it is told otherwise.
	DefaultBudget = 20 << 30
	// maxIdle is how long a snapshot outlives its last use, and so its Project.
	maxIdle = 14 * 24 * time.Hour
	// collectEvery is for snapshots that only time has made stale.
	collectEvery = time.Hour
)

// Key names a snapshot after all that went into it.
func Key(inputs ...string) string {
	return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
}

// Snapshots makes each of a Runner's snapshots once, and keeps them under a budget. It is safe for concurrent use.
type Snapshots struct {
	disks  sandbox.Snapshots
	dir    string // a file for each key, as old as its last use
	budget int64
	due    chan struct{} // a collection may have work

	mu    sync.Mutex
	holds map[string]*hold
}

// A hold keeps a snapshot from being collected.
type hold struct {
	holders int
	making  *semaphore.Weighted
	// spared means that it would have been collected.
	spared bool
}

// NewSnapshots keeps its own few files in dir.
func NewSnapshots(disks sandbox.Snapshots, dir string, budget int64) (*Snapshots, error) {
	s := &Snapshots{disks: disks, dir: dir, budget: budget, due: make(chan struct{}, 1), holds: map[string]*hold{}}
	s.wake()
	return s, os.MkdirAll(dir, 0o700)
}

func (s *Snapshots) wake() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// Recipe says how to come by a snapshot.
type Recipe struct {
	Key string
	// Afresh makes it even if there is one.
	Afresh bool
	// Make stores the snapshot.
	Make func() error
	// Waiting hears that another Run is making it.
	Waiting func()
}

// Use has the snapshot made if it is missing, and keeps it until release, which is called after an error too.
func (s *Snapshots) Use(ctx context.Context, recipe Recipe) (release func(), err error) {
	h, letGo := s.hold(recipe.Key)
	stamp := filepath.Join(s.dir, recipe.Key)
	release = func() {
		_ = os.Chtimes(stamp, time.Now(), time.Now()) // or it is only collected sooner
		letGo()
	}
	if !h.making.TryAcquire(1) {
		// Most often the other is only looking.
		told := time.AfterFunc(time.Second, recipe.Waiting)
		err := h.making.Acquire(ctx, 1)
		if told.Stop(); err != nil {
			return release, err
		}
	}
	defer h.making.Release(1)
	if err := os.WriteFile(stamp, nil, 0o600); err != nil {
		return release, err
	}
	if has, err := s.disks.Has(ctx, recipe.Key); err != nil || has && !recipe.Afresh {
		return release, err
	}
	defer s.wake()
	return release, recipe.Make()
}

func (s *Snapshots) hold(key string) (*hold, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.holds[key]
	if h == nil {
		h = &hold{making: semaphore.NewWeighted(1)}
		s.holds[key] = h
	}
	h.holders++
	return h, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if h.holders--; h.holders == 0 {
			delete(s.holds, key)
			if h.spared {
				s.wake()
			}
		}
	}
}

// Collect waits until some snapshots may be stale or over the budget, and removes those, the longest unused first.
func (s *Snapshots) Collect(ctx context.Context) error {
	select {
	case <-s.due:
	case <-time.After(collectEvery):
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err := s.shrink(ctx, func(int64) int64 { return s.budget })
	return err
}

// Yield removes the longest unused snapshot, for a disk that is full. It reports whether there was one.
func (s *Snapshots) Yield(ctx context.Context) bool {
	freed, _ := s.shrink(ctx, func(total int64) int64 { return total - 1 })
	return freed > 0
}

func (s *Snapshots) shrink(ctx context.Context, to func(total int64) int64) (freed int64, err error) {
	sizes, err := s.disks.Sizes(ctx)
	if err != nil {
		return 0, err
	}
	// A key that has only its file, as after a setup that failed, goes when it is stale.
	files, err := os.ReadDir(s.dir)
	used, errs := map[string]time.Time{}, []error{err}
	var total int64
	for key, size := range sizes {
		used[key], total = time.Time{}, total+size
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			used[file.Name()] = info.ModTime()
		}
	}
	limit := to(total)
	for _, key := range slices.SortedFunc(maps.Keys(used), func(a, b string) int { return used[a].Compare(used[b]) }) {
		if total-freed <= limit && time.Since(used[key]) < maxIdle {
			break
		}
		gone, err := s.forget(ctx, key)
		if errs = append(errs, err); gone {
			freed += sizes[key]
		}
	}
	return freed, errors.Join(errs...)
}

// forget leaves a snapshot that a Run holds for the next collection.
func (s *Snapshots) forget(ctx context.Context, key string) (gone bool, err error) {
	h, release := s.hold(key)
	defer release()
	s.mu.Lock()
	alone := h.holders == 1 && h.making.TryAcquire(1)
	h.spared = !alone
	s.mu.Unlock()
	if !alone {
		return false, nil
	}
	defer h.making.Release(1)
	if err := s.disks.Forget(ctx, key); err != nil {
		return false, err
	}
	return true, os.RemoveAll(filepath.Join(s.dir, key))
}
