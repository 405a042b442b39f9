package lfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Folder is the git folder of a repository on this machine. No link in it is followed out of it.
type Folder string

// Download implements Remote.
func (f Folder) Download(ctx context.Context, wanted []Pointer, to Dir) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	var first error
	for _, p := range wanted {
		if err := ctx.Err(); err != nil {
			return err
		}
		file, err := root.OpenFile(p.Path(), os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would never open
		if err == nil {
			err = errors.Join(to.Put(p, file), file.Close())
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s lacks the content: run `git lfs fetch` there", f)
		}
		first = cmp.Or(first, err)
	}
	return first
}

// Upload implements Remote.
func (f Folder) Upload(_ context.Context, _ string, objects []Pointer, from Dir) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	for _, p := range objects {
		if info, err := root.Stat(p.Path()); err == nil && info.Size() == p.Size {
			continue
		}
		if err := store(root, p, from); err != nil {
			return err
		}
	}
	return nil
}

func store(root *os.Root, p Pointer, from Dir) error {
	content, err := os.Open(from.File(p))
	if err != nil {
		return err
	}
	defer content.Close()
	if err := root.MkdirAll(path.Dir(p.Path()), 0o777); err != nil {
		return err
	}
	partial := path.Join("lfs", rand.Text())
	file, err := root.Create(partial)
	if err != nil {
		return err
	}
	if err := errors.Join(p.copy(file, content), file.Close()); err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return root.Rename(partial, p.Path())
}
