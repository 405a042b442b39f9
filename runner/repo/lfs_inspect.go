package repo

import (
	"bufio"
	"context"
	"slices"

	"github.com/devboxes/devboxes/runner/repo/internal/lfs"
)

// largeFiles checks that each new blob that belongs in LFS is a pointer to something, and scans
// all that a push would upload.
func (in *inspection) largeFiles(ctx context.Context, blobs map[string][]change) error {
	if in.lfs == nil {
		return nil
	}
	pointers, err := in.unpublishedPointers(ctx, in.state, in.state.Head)
	if err != nil {
		return err
	}
	files, err := in.git.lfsFiles(ctx, in.state.Head, nil)
	if err != nil {
		return err
	}
	plain := in.plainFiles(in.state)
	for _, file := range files {
		_, wasPlain := slices.BinarySearch(plain, file.path)
		switch p, isPointer := pointers[file.object]; {
		case blobs[file.object] == nil:
		case isPointer && !in.lfs.held.Has(p):
			in.flag(holdsNothing, file.path)
		case !isPointer && !wasPlain:
			in.flag(holdsLFS, file.path)
		}
	}

	pointerOf := map[string]string{}
	var made []string
	for blob, p := range pointers {
		if content := in.lfs.made[p]; content != "" {
			pointerOf[content], made = blob, append(made, content)
		}
	}
	return in.git.eachObject(ctx, made, func(id string, _ int64, content *bufio.Reader) error {
		leaks, err := in.secrets.Contains(content)
		if err != nil || !leaks {
			return err
		}
		if blobs[pointerOf[id]] == nil {
			in.flag(holdsSecret, "the Git LFS content of blob "+pointerOf[id][:12])
		}
		for _, c := range blobs[pointerOf[id]] {
			if err := in.leakInContent(ctx, c, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// leakInContent is leak for a change to a pointer, given the blob of what it now points to.
func (in *inspection) leakInContent(ctx context.Context, c change, content string) (err error) {
	c.blob, c.oldBlobs = content, slices.Clone(c.oldBlobs)
	for i, old := range c.oldBlobs {
		if c.oldBlobs[i], err = in.contentBlob(ctx, old); err != nil {
			return err
		}
	}
	return in.leak(ctx, c)
}

// contentBlob returns a blob of what another points to, if that is held, or else the same blob.
func (r *Repo) contentBlob(ctx context.Context, blob string) (string, error) {
	pointers, err := r.git.pointers(ctx, []string{blob})
	if err != nil || !r.lfs.held.Has(pointers[blob]) {
		return blob, err
	}
	blobs, err := r.blobsOf(ctx, []lfs.Pointer{pointers[blob]})
	if err != nil {
		return "", err
	}
	return blobs[0], nil
}
