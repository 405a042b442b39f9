package repo

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

const (
	agentsFile = "AGENTS.md"
	claudeFile = "CLAUDE.md"

	maxInstructionBytes = 64 << 10 // in all
	maxImportDepth      = 5
	maxLookups          = 50 // of files, found or not
	maxNestedNamed      = 200
)

var (
	codeText   = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`")
	importText = regexp.MustCompile(`(?:^|\s)@(\S*[^\s.,;:!?)])`)
)

// File is a text file of the repository.
type File struct{ Path, Text string }

// Instructions returns the AGENTS.md and CLAUDE.md at the root, with the files that CLAUDE.md
// imports, and the paths of those in other folders. They are read from the base branch as it was
// at Open, so a Session cannot rewrite its own. Links and imports never leave the repository.
func (r *Repo) Instructions(ctx context.Context) (root []File, nested []string, err error) {
	reader := instructionReader{git: r.git, commit: r.history.Tip, room: maxInstructionBytes, seen: map[string]bool{}}
	for _, file := range r.survey.instructions {
		if dir := path.Dir(file); dir != "." && dir != ".claude" {
			if len(nested) < maxNestedNamed {
				nested = append(nested, show(file))
			}
			continue
		}
		depth := 0
		if strings.EqualFold(path.Base(file), claudeFile) {
			depth = maxImportDepth
		}
		if err := reader.add(ctx, file, depth); err != nil {
			return nil, nil, err
		}
	}
	return reader.files, nested, nil
}

type instructionReader struct {
	git           git
	commit        string
	room, lookups int
	seen          map[string]bool // blobs, since CLAUDE.md is often a link to AGENTS.md
	files         []File
}

// add reads a file if it exists, and then its imports to the given depth.
func (r *instructionReader) add(ctx context.Context, file string, depth int) error {
	if r.lookups++; r.lookups > maxLookups || r.room <= 0 {
		return nil
	}
	const headerRoom = 100
	lookup := command("cat-file", "--batch", "--follow-symlinks").input(r.commit + ":" + file + "\n")
	out, err := r.git.read(ctx, lookup, maxInstructionBytes+headerRoom)
	if err != nil && !errors.Is(err, errTooLarge) {
		return err
	}
	header, text, _ := strings.Cut(string(out), "\n")
	blob, kind, size := objectHeader(header)
	if kind != "blob" || strings.Contains(text, "\x00") {
		return nil
	}
	if !r.seen[blob] {
		r.seen[blob] = true
		r.keep(file, text, size)
	}
	if depth == 0 {
		return nil
	}
	for _, match := range importText.FindAllStringSubmatch(codeText.ReplaceAllString(plain(text), ""), maxLookups) {
		imported := path.Join(path.Dir(file), match[1])
		if path.IsAbs(match[1]) || strings.HasPrefix(imported, "..") {
			continue
		}
		if err := r.add(ctx, imported, depth-1); err != nil {
			return err
		}
	}
	return nil
}

func (r *instructionReader) keep(file, text string, size int64) {
	if size > int64(r.room) {
		text = text[:r.room] + fmt.Sprintf("\n[Cut here: instructions are limited to %d KiB.]\n", maxInstructionBytes>>10)
	} else {
		text = text[:size]
	}
	r.room -= len(text)
	r.files = append(r.files, File{Path: show(file), Text: plain(text)})
}

func plain(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), "\ufffd")
}
