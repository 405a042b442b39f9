package release

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// lockPoll is how often a Run looks whether another has finished fetching.
const lockPoll = 100 * time.Millisecond

// Fetch returns the folder in cache that holds a Release's Files. The first call unpacks them from
// an archive that someone has put in cache, or else downloads one and tells progress so. Any number
// of goroutines and processes may share a cache.
func (r Release) Fetch(ctx context.Context, cache string, progress func(string)) (string, error) {
	folder := filepath.Join(cache, r.Name())
	if exists(folder) {
		return folder, nil
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cache, r.Harness+".lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(folder) {
		return folder, nil
	}

	// Only whole, checked files get the folder's name, so a crash leaves nothing that could be used.
	scratch := folder + ".partial"
	defer os.RemoveAll(scratch)
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return "", err
	}
	supplied := folder + ".tgz"
	archive, source := supplied, supplied
	if !exists(supplied) {
		progress(fmt.Sprintf("Downloading %s@%s", r.Package, r.Version))
		archive, source = filepath.Join(scratch, "archive"), "what the registry sent"
		if err := r.download(ctx, archive); err != nil {
			return "", r.unavailable(err, cache)
		}
	}
	files := filepath.Join(scratch, "files")
	if err := r.unpack(archive, files); errors.Is(err, errDigest) {
		return "", r.unavailable(fmt.Errorf("%s %w", source, err), cache)
	} else if err != nil {
		return "", fmt.Errorf("unpack %s@%s: %w", r.Package, r.Version, err)
	}
	if err := os.Rename(files, folder); err != nil {
		return "", err
	}
	_ = os.Remove(supplied) // It only takes up room now.
	r.removeOlder(cache)
	return folder, nil
}

func (r Release) unavailable(cause error, cache string) error {
	return fmt.Errorf("the Runner has no copy of %s: %w. Set npm_config_registry for the Runner, or run `npm pack %s@%s` on any machine and put %s.tgz in %s",
		r.Harness, cause, r.Package, r.Version, r.Name(), cache)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

var errDigest = errors.New("does not have the pinned digest")

// unpack reads nothing of an archive as one until its digest is known to be right.
func (r Release) unpack(archive, into string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha512.New()
	size, err := io.Copy(digest, file)
	if err != nil {
		return err
	}
	if "sha512-"+base64.StdEncoding.EncodeToString(digest.Sum(nil)) != r.Integrity {
		return errDigest
	}
	unzipped, err := gzip.NewReader(io.NewSectionReader(file, 0, size))
	if err != nil {
		return err
	}
	for entries, left := tar.NewReader(unzipped), len(r.Files); left > 0; {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("a file is missing: %w", err)
		}
		if name, _ := strings.CutPrefix(entry.Name, r.Root+"/"); slices.Contains(r.Files, name) {
			if err := write(filepath.Join(into, name), entries); err != nil {
				return err
			}
			left--
		}
	}
	return nil
}

func write(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// removeOlder removes what earlier Runners unpacked of this harness. Archives stay, as one may have
// been put there for the next upgrade.
func (r Release) removeOlder(cache string) {
	kept := []string{r.Name()}
	for _, other := range pinned[r.Harness] {
		kept = append(kept, other.Name())
	}
	entries, _ := os.ReadDir(cache) // What stays is tried again at the next upgrade.
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && strings.HasPrefix(name, path.Dir(r.Package)[1:]+"-") && !slices.Contains(kept, name) {
			_ = os.RemoveAll(filepath.Join(cache, name))
		}
	}
}
