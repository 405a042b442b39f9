package detect

import (
	"context"
	"errors"
	"io/fs"
)

// MaxEntries is how much of one folder a Source needs to list.
const MaxEntries = 10_000

// ErrPartial comes from List with some or none of the entries of a folder that has too many.
var ErrPartial = errors.New("the folder is too large to list")

// Source is the files of one commit. It is read a folder at a time, so its size does not matter.
type Source interface {
	// List returns the entries of the folder with this ID, or of the root if that is empty.
	List(ctx context.Context, id string) ([]Entry, error)
	// Read returns the file with this ID, up to limit bytes of it.
	Read(ctx context.Context, id string, limit int) ([]byte, error)
}

// Entry is something in a folder.
type Entry struct {
	Name string
	// ID means something only to the Source.
	ID   string
	Mode fs.FileMode
	Size int64
}

// GitMode converts the mode of an entry in a git tree, such as 100644.
func GitMode(mode string) fs.FileMode {
	switch mode {
	case "040000", "40000":
		return fs.ModeDir
	case "120000":
		return fs.ModeSymlink
	case "160000": // a submodule
		return fs.ModeIrregular
	case "100755":
		return 0o755
	}
	return 0o644
}
