// Package patch reads a page of a unified diff, for showing.
package patch

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/devboxes/devboxes/web/internal/prose"
)

// A page ends at whichever of these comes first. A longer line goes on in the next row.
const (
	pageRows, pageBytes = 1500, 200 << 10
	rowBytes            = 2000
)

// Kind is what a row is.
type Kind int

// The Kinds. A Remark is about the file or the hunk, and is not in it.
const (
	Kept Kind = iota
	Added
	Removed
	Remark
)

// Row is a line. Old and New are its numbers, or 0.
type Row struct {
	Kind     Kind
	Old, New int
	Text     string

	spans []Span
}

// Code returns the Text, in colour if Colour has come to it.
func (r Row) Code() []Span {
	if r.spans == nil {
		return []Span{{Text: r.Text}}
	}
	return r.spans
}

// File is one file's rows on a page. Its counts are of the whole file.
type File struct {
	Path           string
	Added, Removed int
	Rows           []Row
	// Page is where it starts, counting from 1.
	Page int
}

// Reader pages through any number of diffs. It keeps the rows of one page, and a File for each file.
type Reader struct {
	// Page is the one to keep.
	Page  int
	Files []*File

	turned, rows, size int
	old, new           int
	inHunk             bool
}

// Pages is how many there are.
func (r *Reader) Pages() int { return r.turned + 1 }

// Read adds a diff, putting prefix before each path.
func (r *Reader) Read(prefix string, diff []byte) {
	for line := range bytes.Lines(diff) {
		line = bytes.TrimRight(line, "\r\n")
		if names, ok := bytes.CutPrefix(line, []byte("diff --git ")); ok {
			r.Files, r.inHunk = append(r.Files, &File{Path: prose.Exact(prefix + secondName(string(names)))}), false
		} else if len(r.Files) > 0 && len(line) > 0 {
			r.line(r.Files[len(r.Files)-1], prefix, line)
		}
	}
}

func (r *Reader) line(file *File, prefix string, line []byte) {
	switch {
	case bytes.HasPrefix(line, []byte("@@ ")):
		before, after, _ := strings.Cut(string(line[:min(len(line), 60)]), " +")
		_, _ = fmt.Sscanf(before, "@@ -%d", &r.old) // a bad number only misnumbers rows
		_, _ = fmt.Sscanf(after, "%d", &r.new)
		r.inHunk = true
		r.add(file, Row{Kind: Remark}, line)
	case !r.inHunk:
		r.header(file, prefix, line)
	case line[0] == '+':
		r.add(file, Row{Kind: Added, New: r.new}, line[1:])
		r.new, file.Added = r.new+1, file.Added+1
	case line[0] == '-':
		r.add(file, Row{Kind: Removed, Old: r.old}, line[1:])
		r.old, file.Removed = r.old+1, file.Removed+1
	case line[0] == ' ':
		r.add(file, Row{Kind: Kept, Old: r.old, New: r.new}, line[1:])
		r.old, r.new = r.old+1, r.new+1
	default:
		r.add(file, Row{Kind: Remark}, line)
	}
}

// header keeps what a reviewer wants of the lines before a file's first hunk.
func (r *Reader) header(file *File, prefix string, line []byte) {
	if name, ok := bytes.CutPrefix(line, []byte("rename to ")); ok {
		file.Path = prose.Exact(prefix + unquote(string(name)))
	}
	for _, start := range []string{"new file ", "deleted file ", "old mode ", "new mode ", "rename from ", "copy from ", "Binary files ", "GIT binary "} {
		if bytes.HasPrefix(line, []byte(start)) {
			r.add(file, Row{Kind: Remark}, line)
		}
	}
}

func (r *Reader) add(file *File, row Row, text []byte) {
	for first := true; first || len(text) > 0; first = false {
		if r.rows >= pageRows || r.size >= pageBytes {
			r.turned, r.rows, r.size = r.turned+1, 0, 0
		}
		cut := min(len(text), rowBytes)
		for stop := cut + 3; cut < min(len(text), stop) && text[cut]&0xc0 == 0x80; { // not inside a character
			cut++
		}
		if file.Page == 0 {
			file.Page = r.Pages()
		}
		if r.Pages() == r.Page {
			row.Text = prose.Exact(string(text[:cut]))
			file.Rows = append(file.Rows, row)
		}
		r.rows, r.size, text, row.Old, row.New = r.rows+1, r.size+cut, text[cut:], 0, 0
	}
}

// secondName takes the path from "a/PATH b/PATH". Both are alike but in a rename, which names it again.
func secondName(names string) string {
	return strings.TrimPrefix(unquote(strings.TrimPrefix(names[len(names)/2:], " ")), "b/")
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && strings.HasPrefix(name, `"`) {
		return plain
	}
	return name
}
