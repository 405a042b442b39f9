package detect_test

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/detect"
	"github.com/devboxes/devboxes/internal/workspace"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// files are a repository's, by path. One that starts with #! is executable, and "-> PATH" is a link.
type files map[string]string

type mapSource struct {
	fs    fstest.MapFS
	calls int
}

func (f files) source() *mapSource {
	s := &mapSource{fs: fstest.MapFS{}}
	for name, text := range f {
		s.fs[name] = &fstest.MapFile{Data: []byte(text)}
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			s.fs[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else if strings.HasPrefix(text, "#!") {
			s.fs[name].Mode = 0o755
		}
	}
	return s
}

func (s *mapSource) List(_ context.Context, id string) (entries []detect.Entry, _ error) {
	s.calls++
	list, err := s.fs.ReadDir(cmp.Or(id, "."))
	for _, entry := range list {
		info, _ := entry.Info()
		entries = append(entries, detect.Entry{Name: entry.Name(), ID: path.Join(id, entry.Name()), Mode: info.Mode(), Size: info.Size()})
	}
	return entries, err
}

func (s *mapSource) Read(_ context.Context, id string, limit int) ([]byte, error) {
	s.calls++
	data := s.fs[id].Data
	return data[:min(len(data), limit)], nil
}

// propose also checks what holds for any repository: a Project takes the result, and notes are plain lines.
func propose(t require.TestingT, f files) (_ *v1.Workspace, notes string) {
	proposal, err := detect.Propose(context.Background(), f.source())
	require.NoError(t, err)
	require.NoError(t, workspace.Tidy(&v1.Project{Workspace: proto.CloneOf(proposal.Workspace)}))
	for _, note := range proposal.Notes {
		assert.False(t, strings.ContainsFunc(note, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", note)
	}
	return proposal.Workspace, strings.Join(proposal.Notes, "\n")
}

// An example checks only the fields that it sets.
type example struct {
	files                    files
	image, setup, test, note string
}

func check(t *testing.T, examples map[string]example) {
	t.Parallel()
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			w, notes := propose(t, e.files)
			assert.Equal(t, cmp.Or(e.image, w.GetImage()), w.GetImage())
			assert.Equal(t, cmp.Or(e.setup, w.GetSetupCommand()), w.GetSetupCommand())
			assert.Equal(t, cmp.Or(e.test, w.GetTestCommand()), w.GetTestCommand())
			assert.Contains(t, notes, e.note)

			windows := files{}
			for name, text := range e.files {
				if windows[name] = text; !strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "-> ") {
					windows[name] = "\ufeff" + strings.ReplaceAll(text+"\n", "\n", "\r\n")
				}
			}
			same, _ := propose(t, windows)
			assert.Equal(t, w.String(), same.String(), "as saved on Windows")
		})
	}
}
