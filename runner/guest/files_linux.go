package guest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// maxLinks is the kernel's own limit on a chain of symbolic links.
const maxLinks = 40

var errNotRegular = errors.New("not a regular file")

// withFileSlot runs work when a slot is free. If ctx ends, the work's input fails.
func (s *server) withFileSlot(ctx context.Context, stream *yamux.Stream, work func() error) error {
	select {
	case s.fileSlots <- struct{}{}:
		defer func() { <-s.fileSlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, func() { _ = stream.SetReadDeadline(time.Now()) })()
	return work()
}

func readFile(ctx context.Context, path string, limit int64, out io.Writer) error {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// The Runner cancels when a file grows past the limit, or never gave its true size.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := requireRegular(info); err != nil {
		return err
	}
	if info.Size() > limit {
		return ErrTooLarge
	}
	return cmp.Or(copyFrames(out, frameData, file))
}

// writeFile renames a complete copy into place, so that a failure loses nothing.
func writeFile(path string, content io.Reader) error {
	path = followLinks(path)
	dir, name := filepath.Split(path)
	if name == "" {
		return syscall.EISDIR
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		if err := requireRegular(info); err != nil {
			return err
		}
		mode = info.Mode()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	dir = cmp.Or(dir, ".")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".devboxes-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := cmp.Or(err, draft.Chmod(mode), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// followLinks differs from filepath.EvalSymlinks in that the final target need not exist.
func followLinks(path string) string {
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target // not Join, which would misread ".." under a linked folder
		}
		path = target
	}
	return path
}

func requireRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return errNotRegular
	}
	return nil
}
