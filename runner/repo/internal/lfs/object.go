// Package lfs moves the content of Git LFS files between a remote and the Runner's disk. Nothing
// is kept unless it has the size and the digest that its pointer gives.
package lfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
)

const (
	// Version is the first line of a pointer.
	Version = "version https://git-lfs.github.com/spec/v1"
	// MaxPointer is the format's limit on the size of a pointer.
	MaxPointer = 1024
)

// ErrCorrupt means that content is not what its pointer describes.
var ErrCorrupt = errors.New("the content does not match its pointer")

var pointerText = regexp.MustCompile(`^` + regexp.QuoteMeta(Version) + `\noid sha256:([0-9a-f]{64})\nsize ([1-9]\d{0,14})\n$`)

// Pointer names a file's content.
type Pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// Parse reads a pointer in its one canonical form. Content would not turn back into any other.
func Parse(blob []byte) (Pointer, bool) {
	match := pointerText.FindSubmatch(blob)
	if match == nil {
		return Pointer{}, false
	}
	size, _ := strconv.ParseInt(string(match[2]), 10, 64)
	return Pointer{OID: string(match[1]), Size: size}, true
}

// Path returns where git-lfs keeps the content, below a git folder.
func (p Pointer) Path() string { return path.Join("lfs/objects", p.OID[:2], p.OID[2:4], p.OID) }

// copy reads at most one byte more than the content should have.
func (p Pointer) copy(to io.Writer, from io.Reader) error {
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, digest), io.LimitReader(from, p.Size+1))
	if err == nil && (size != p.Size || fmt.Sprintf("%x", digest.Sum(nil)) != p.OID) {
		return ErrCorrupt
	}
	return err
}

// Dir is a folder of verified content that one Run holds.
type Dir string

// File returns the name of the file that has p's content, if d has it.
func (d Dir) File(p Pointer) string {
	return filepath.Join(string(d), fmt.Sprintf("%s-%d", p.OID, p.Size))
}

// Has reports whether d has p's content.
func (d Dir) Has(p Pointer) bool {
	_, err := os.Stat(d.File(p))
	return err == nil
}

// Put adds content, if it is p's.
func (d Dir) Put(p Pointer, content io.Reader) error {
	file, err := os.CreateTemp(string(d), "partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(p.copy(file, content), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), d.File(p))
}

// Remove drops p's content, if d has it.
func (d Dir) Remove(p Pointer) { _ = os.Remove(d.File(p)) }
