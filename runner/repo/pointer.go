package repo

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/runner/repo/internal/lfs"
)

const inLFS = ":(attr:filter=lfs)"

// pointers returns the LFS pointers among some objects, by blob. One that is not canonical is zero.
func (g git) pointers(ctx context.Context, ids []string) (map[string]lfs.Pointer, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var small []string
	err := g.each(ctx, command("cat-file", "--batch-check", "--buffer").input(strings.Join(ids, "\n")+"\n"), '\n', func(line string) {
		if id, kind, size := objectHeader(line); kind == "blob" && size < lfs.MaxPointer {
			small = append(small, id)
		}
	})
	if err != nil {
		return nil, err
	}
	found := map[string]lfs.Pointer{}
	return found, g.eachObject(ctx, small, func(id string, _ int64, content *bufio.Reader) error {
		text, err := io.ReadAll(content)
		if strings.HasPrefix(string(text), lfs.Version) {
			found[id], _ = lfs.Parse(text)
		}
		return err
	})
}

// lfsFiles returns the regular files that a commit's attributes put in LFS. With patterns, as in
// .gitignore, it returns only those that match.
func (g git) lfsFiles(ctx context.Context, commit string, patterns []string) (files []entry, err error) {
	args := []string{"--stage"}
	for _, pattern := range patterns {
		args = append(args, "--cached", "--ignored", "--exclude="+pattern)
	}
	err = g.eachFile(ctx, commit, append(args, inLFS), func(record string) {
		fields, path, _ := strings.Cut(record, "\t")
		if f := strings.Fields(fields); strings.HasPrefix(f[0], "100") && f[1] != emptyBlob {
			files = append(files, entry{f[0], f[1], path})
		}
	})
	return files, err
}

func objectsOf(entries []entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.object
	}
	return ids
}

// preferPointers gives each conflicting file of tree that is a pointer in side that version, as for
// any binary file. Markers inside a pointer would become the file's content.
func (g git) preferPointers(ctx context.Context, tree, side string, conflicts []string) (string, error) {
	if len(conflicts) == 0 {
		return tree, nil
	}
	conflicts = slices.Sorted(slices.Values(conflicts))
	var files []entry
	err := g.eachEntry(ctx, side, func(e entry) {
		if _, ok := slices.BinarySearch(conflicts, e.path); ok {
			files = append(files, e)
		}
	})
	if err != nil {
		return "", err
	}
	pointers, err := g.pointers(ctx, objectsOf(files))
	files = slices.DeleteFunc(files, func(e entry) bool { return pointers[e.object] == lfs.Pointer{} })
	if err != nil || len(files) == 0 {
		return tree, err
	}
	return g.replace(ctx, tree, files)
}
