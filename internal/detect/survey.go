package detect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxCalls bounds the requests that one repository costs a forge. Most take under ten.
	maxCalls     = 100
	maxFileBytes = 1 << 20
	// maxScriptBytes is for a script, a Dockerfile or a .env file, which may be read many times over.
	maxScriptBytes = 64 << 10
	// Only the head of a lockfile matters, but a forge sends all of it.
	maxLockBytes, headBytes = 8 << 20, 256
	maxPathBytes            = 1000
	maxNotes, maxNoteRunes  = 50, 500
)

// A survey is one reading of a repository. After a failure of the Source it finds nothing more, so
// only Propose has to check for one.
type survey struct {
	ctx     context.Context
	source  Source
	err     error
	calls   int
	folders map[string]map[string]Entry
	texts   map[string]string
	notes   []string
	// docker says what in the repository needs Docker.
	docker []string
	// variableBytes is how much the variables proposed so far take.
	variableBytes int
}

// note adds a sentence for a person, as one line that is safe in a terminal.
func (s *survey) note(format string, args ...any) {
	words := strings.FieldsFunc(fmt.Sprintf(format, args...), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	note := []rune(strings.Join(words, " "))
	if len(note) > maxNoteRunes {
		note = append(note[:maxNoteRunes-1], '…')
	}
	switch {
	case len(s.notes) == maxNotes:
		s.notes = append(s.notes, fmt.Sprintf("Only the first %d notes are shown.", maxNotes))
	case len(s.notes) < maxNotes && !slices.Contains(s.notes, string(note)):
		s.notes = append(s.notes, string(note))
	}
}

func (s *survey) mayCall() bool {
	if s.calls++; s.calls > maxCalls {
		s.note("Reading stopped after %d files and folders, so some settings may be missing.", maxCalls)
	}
	return s.err == nil && s.calls <= maxCalls
}

func (s *survey) folder(dir string) map[string]Entry {
	if entries, ok := s.folders[dir]; ok {
		return entries
	}
	self := s.entry(dir)
	if dir != "." && !self.Mode.IsDir() || !s.mayCall() {
		return nil
	}
	var list []Entry
	if list, s.err = s.source.List(s.ctx, self.ID); errors.Is(s.err, ErrPartial) {
		s.err = nil
		s.note("The folder %q is too large to list in full, so some of its files may have been missed.", dir)
	}
	entries := map[string]Entry{}
	for _, entry := range list {
		if fs.ValidPath(entry.Name) && entry.Name != "." && !strings.Contains(entry.Name, "/") {
			entries[entry.Name] = entry
		}
	}
	s.folders[dir] = entries
	return entries
}

// entry is zero for a path that is absent, or outside the repository.
func (s *survey) entry(name string) Entry {
	if name == "." || len(name) > maxPathBytes || !fs.ValidPath(name) {
		return Entry{}
	}
	return s.folder(path.Dir(name))[path.Base(name)]
}

func (s *survey) names(dir string) []string { return slices.Sorted(maps.Keys(s.folder(dir))) }

// first returns the path of the first of names that dir has, or nothing.
func (s *survey) first(dir string, names ...string) string {
	for _, name := range names {
		if name = path.Join(dir, name); s.entry(name).Name != "" {
			return name
		}
	}
	return ""
}

func (s *survey) has(dir string, names ...string) bool { return s.first(dir, names...) != "" }

// text returns a file with Unix line ends, or nothing if it is absent.
func (s *survey) text(name string) string {
	text, ok := s.texts[name]
	if ok {
		return text
	}
	entry := s.entry(name)
	if entry.Mode&fs.ModeSymlink != 0 {
		target := s.read(entry, maxPathBytes)
		if entry = s.entry(path.Join(path.Dir(name), target)); entry.Name == "" || !entry.Mode.IsRegular() || path.IsAbs(target) {
			s.note("%s was skipped: it is a link that does not lead straight to a file in the repository.", name)
			return ""
		}
	}
	if entry.Size > maxFileBytes {
		s.note("%s was skipped: it is larger than %d MiB.", name, maxFileBytes>>20)
	} else if entry.Mode.IsRegular() {
		text = s.read(entry, maxFileBytes)
	}
	s.texts[name] = text
	return text
}

func (s *survey) script(name string) string {
	if text := s.text(name); len(text) <= maxScriptBytes {
		return text
	}
	s.note("%s was skipped: it is larger than %d KiB.", name, maxScriptBytes>>10)
	return ""
}

// head returns the start of a lockfile.
func (s *survey) head(name string) string {
	if entry := s.entry(name); entry.Mode.IsRegular() && entry.Size <= maxLockBytes {
		return s.read(entry, headBytes)
	}
	return ""
}

func (s *survey) read(entry Entry, limit int) string {
	if entry.Size == 0 || !s.mayCall() {
		return ""
	}
	var data []byte
	data, s.err = s.source.Read(s.ctx, entry.ID, limit)
	data, _, _ = transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), data) // it replaces what is invalid
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}
