package repo

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// maxNewFile is the largest file that a Session may add.
	maxNewFile = 10 << 20
	// maxNewLFSFile is the same for a file in Git LFS, and leaves room in a checkpoint for the rest.
	maxNewLFSFile = 30 << 20
	// maxNewFiles is far above a generated client, and below most folders of dependencies.
	maxNewFiles = 20_000
	// headSize is enough of a file to reach the signature of a Windows program.
	headSize = 512
)

var programMagic = []string{
	"\x7fELF",
	"\xfe\xed\xfa\xce", "\xfe\xed\xfa\xcf", "\xce\xfa\xed\xfe", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", // Mach-O
}

// stray says why a new file looks like build output, or returns "".
func stray(size int64, head []byte) string {
	switch {
	case size > maxNewFile:
		return fmt.Sprintf("a new file over %d MiB", maxNewFile>>20)
	case isProgram(head):
		return "a compiled program"
	}
	return ""
}

func isProgram(head []byte) bool {
	if len(head) >= 64 && bytes.HasPrefix(head, []byte("MZ")) {
		at := int64(binary.LittleEndian.Uint32(head[60:]))
		return at < int64(len(head)) && bytes.HasPrefix(head[at:], []byte("PE\x00\x00"))
	}
	return len(head) >= 4 && slices.Contains(programMagic, string(head[:4]))
}

// findStrays returns the reason to leave out each new file that has one. A file that has only
// moved has none: lost holds the blobs of deleted files.
func (r *Repo) findStrays(ctx context.Context, box *sandbox.Sandbox, paths []string, lost map[string]bool) (map[string]string, error) {
	if len(paths) > maxNewFiles {
		return nil, fmt.Errorf("the work adds %d files, such as %s, and the limit is %d: have git ignore generated files and dependencies", len(paths), show(paths[len(paths)/2]), maxNewFiles)
	}
	stats, err := r.onFiles(ctx, box, `stat -c '%s %f'`, paths)
	if err != nil {
		return nil, err
	}
	var regular []string
	var sizes []int64
	lines := bytes.NewReader(stats)
	for _, path := range paths {
		var size, mode int64
		if _, err := fmt.Fscanf(lines, "%d %x\n", &size, &mode); err != nil || size < 0 {
			return nil, errChanging
		}
		if mode&0o170000 == 0o100000 {
			regular, sizes = append(regular, path), append(sizes, size)
		}
	}
	heads, err := r.onFiles(ctx, box, fmt.Sprint("head -q -c ", headSize), regular)
	if err != nil {
		return nil, err
	}
	strays := map[string]string{}
	var storable []string
	for i, path := range regular {
		n := min(sizes[i], headSize)
		if n > int64(len(heads)) {
			return nil, errChanging
		}
		if reason := stray(sizes[i], heads[:n]); reason != "" {
			strays[path] = reason
			if sizes[i] <= maxNewLFSFile {
				storable = append(storable, path)
			}
		}
		heads = heads[n:]
	}
	if len(heads) > 0 {
		return nil, errChanging
	}
	if err := r.pardonLFS(ctx, box, strays, storable); err != nil {
		return nil, err
	}
	return strays, r.pardonMoved(ctx, box, strays, lost)
}

func (r *Repo) pardonMoved(ctx context.Context, box *sandbox.Sandbox, strays map[string]string, lost map[string]bool) error {
	if len(lost) == 0 || len(strays) == 0 {
		return nil
	}
	paths := slices.Collect(maps.Keys(strays))
	// Not onFiles, since attributes do not match a name that starts with ./
	out, err := r.inside(ctx, box, script{purpose: "read the new files", text: `cd "$dir"; exec xargs -0 git hash-object --`, stdin: strings.NewReader(joinNUL(paths))})
	blobs := strings.Fields(string(out))
	for i := range min(len(paths), len(blobs)) {
		if lost[blobs[i]] {
			delete(strays, paths[i])
		}
	}
	return err
}

// onFiles runs one program over many files, since a process for each would take seconds.
func (r *Repo) onFiles(ctx context.Context, box *sandbox.Sandbox, program string, paths []string) ([]byte, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// With ./ before it, no name is an option or standard input.
	names := strings.NewReader("./" + strings.Join(paths, "\x00./") + "\x00")
	return r.inside(ctx, box, script{purpose: "read the new files", text: `cd "$dir"; exec xargs -0 ` + program, stdin: names})
}
