package bubblewrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// diskFolder, in a sandbox's folder, holds all that the sandbox can write to.
const diskFolder = "disk"

// Inspect returns sandbox.ErrNoImages.
func (*Driver) Inspect(context.Context, sandbox.Spec) (sandbox.Image, error) {
	return sandbox.Image{}, sandbox.ErrNoImages
}

// Keep kills the sandbox and moves its disk aside. What it replaces takes the disk's place, for Stop to remove.
func (d *Driver) Keep(_ context.Context, id, key string) error {
	d.kill(id)
	if err := os.MkdirAll(d.snapshots, 0o700); err != nil {
		return err
	}
	d.replacing.Lock()
	defer d.replacing.Unlock()
	kept := filepath.Join(d.snapshots, key)
	if err := os.Rename(kept, filepath.Join(d.dir, id, "replaced")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(filepath.Join(d.dir, id, diskFolder), kept)
}

// restore gives the sandbox in dir a copy of a snapshot, which shares its blocks where the file system can.
func (d *Driver) restore(ctx context.Context, key, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	d.replacing.RLock()
	defer d.replacing.RUnlock()
	output, err := exec.CommandContext(ctx, "cp", "-a", "--reflink=auto", filepath.Join(d.snapshots, key), filepath.Join(dir, diskFolder)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("copy a snapshot: %w: %s", err, guest.Printable(string(output)))
	}
	return nil
}

// Has implements sandbox.Snapshots.
func (d *Driver) Has(_ context.Context, key string) (bool, error) {
	_, err := os.Stat(filepath.Join(d.snapshots, key))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Sizes adds up the files that can be read.
func (d *Driver) Sizes(ctx context.Context) (map[string]int64, error) {
	entries, err := os.ReadDir(d.snapshots)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, kept := range entries {
		err := filepath.WalkDir(filepath.Join(d.snapshots, kept.Name()), func(_ string, file fs.DirEntry, _ error) error {
			if file == nil {
				return nil
			}
			if info, err := file.Info(); err == nil {
				sizes[kept.Name()] += info.Size()
			}
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// Forget first makes the snapshot a leftover sandbox, so that a crash cannot leave half of it in use.
func (d *Driver) Forget(ctx context.Context, key string) error {
	if err := os.MkdirAll(filepath.Join(d.dir, key), 0o700); err != nil {
		return err
	}
	d.replacing.Lock()
	err := os.Rename(filepath.Join(d.snapshots, key), filepath.Join(d.dir, key, diskFolder))
	d.replacing.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, d.Stop(ctx, key))
}
