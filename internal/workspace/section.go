package workspace

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

type field = yamlfile.Field

// section reads the values of one Workspace, and remembers where in the file each was.
type section struct {
	*yamlfile.Reader
	whole field
	// places and unclear are by a flaw's path.
	places  map[string]field
	unclear map[string]bool
}

func newSection(file *yamlfile.Reader, whole field) *section {
	return &section{Reader: file, whole: whole, places: map[string]field{}, unclear: map[string]bool{}}
}

// report gives each flaw its line.
func (s *section) report(flaws []flaw) {
	for _, flaw := range flaws {
		f, found := s.places[flaw.path]
		if !found {
			f, found = s.places[strings.TrimSuffix(flaw.path, ".name")] // A service's name is its key.
		}
		if !found {
			f = s.whole
		}
		switch {
		case s.unclear[flaw.path]:
		case flaw.unnamed:
			s.Fail(f.Line, "%s %s", yamlfile.Quote(f.Key), flaw.message)
		default:
			s.Fail(f.Line, "%s", flaw.message)
		}
	}
}

func (s *section) text(path string, f field) string {
	s.places[path] = f
	return s.Text(f)
}

// list takes one value as a list of one.
func (s *section) list(path string, f field) []string {
	s.places[path] = f
	items := []field{f}
	switch f.Value.Kind {
	case yaml.SequenceNode:
		items = f.Items(f.Key)
	case yaml.MappingNode:
		s.WrongType(f, "a list")
		return nil
	default:
	}
	var texts []string
	for _, item := range items {
		if text := s.text(index(path, len(texts)), item); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (s *section) variables(path string, parent field) map[string]string {
	s.places[path] = parent
	variables := map[string]string{}
	for _, f := range s.ExactFields(parent) {
		variables[f.Key] = s.text(entry(path, f.Key), f)
		if f.IsNull() { // To a program, "null" and "~" are values like any other.
			variables[f.Key] = f.Value.Value
		}
	}
	return variables
}

func number[N int32 | int64 | float64](s *section, path string, f field, parse func(string) (N, error)) N {
	text := strings.TrimSpace(s.text(path, f))
	if text == "" {
		return 0
	}
	n, err := parse(text)
	if err != nil {
		s.Fail(f.Line, "%s cannot be %s; %v", yamlfile.Quote(f.Key), yamlfile.Quote(text), err)
		return 0
	}
	return n
}
