package up

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/seal"
)

// folder is DEVBOXES_HOME/up, whose layout is a stored format.
type folder struct{ home home.Dir }

func (f folder) postgres() string  { return f.home.Path("up", "postgres") }
func (f folder) runner() string    { return f.home.Path("up", "runner") }
func (f folder) keyFile() string   { return f.home.Path("up", "key") }
func (f folder) keyEntry() string  { return f.home.Path("up", "keyring.json") }
func (f folder) lastStart() string { return f.home.Path("up", "last-start.json") }
func (f folder) lockFile() string  { return f.home.Path("up", "lock") }

// lastStart tells other commands about the latest `up`, which runs for as long as the lock is held.
type lastStart struct {
	URL         string `json:"url"`
	DatabaseURL string `json:"databaseUrl"`
	Sandbox     string `json:"sandbox"`
	PID         int    `json:"pid"`
}

// lock is held until the file is closed or the process dies.
func (f folder) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(f.lockFile()), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.lockFile(), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	// A command that only asks whether `up` is running holds the lock for an instant.
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxTries(10))
	if err == nil {
		if err = f.forgetProcess(); err == nil {
			return file, nil
		}
	}
	file.Close()
	if !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("lock %s: %w", f.lockFile(), err)
	}
	var where string
	if last := (lastStart{}); home.ReadJSON(f.lastStart(), &last) == nil && last.PID != 0 {
		where = fmt.Sprintf(" at %s (process %d)", last.URL, last.PID)
	}
	return nil, fmt.Errorf("`devboxes up` is already running%s: use that one, stop it, or set another DEVBOXES_HOME", where)
}

// forgetProcess keeps what was true of an earlier `up` from being taken for the one that is starting.
func (f folder) forgetProcess() error {
	var last lastStart
	_ = home.ReadJSON(f.lastStart(), &last) // a damaged one is replaced
	return home.WriteJSON(f.lastStart(), lastStart{URL: last.URL})
}

func (f folder) locked() bool {
	file, err := os.Open(f.lockFile())
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// reset deletes what `up` made and nothing else. The key goes last, so data never outlives it.
func (f folder) reset(ctx context.Context) error {
	if err := postgres.Remove(ctx, f.postgres()); err != nil {
		return err
	}
	// A killed sandbox can leave read-only folders, as Go's module cache has.
	_ = filepath.WalkDir(f.runner(), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what remains in the way
		}
		return nil
	})
	return errors.Join(os.RemoveAll(f.runner()), os.RemoveAll(f.lastStart()), f.forgetKey(ctx))
}

// ErrNotRunning means that no `up` is running from a DEVBOXES_HOME.
var ErrNotRunning = errors.New("`devboxes up` is not running")

// Database returns the URL and the key of the running `up`, for the operator's commands.
func Database(ctx context.Context, dir home.Dir) (string, seal.Key, error) {
	f := folder{dir}
	var last lastStart
	if err := home.ReadJSON(f.lastStart(), &last); err != nil {
		return "", seal.Key{}, err
	}
	if last.DatabaseURL == "" || !f.locked() {
		return "", seal.Key{}, ErrNotRunning
	}
	key, _, err := f.storedKey(ctx)
	return last.DatabaseURL, key, err
}
