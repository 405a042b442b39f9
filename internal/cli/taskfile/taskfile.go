// Package taskfile reads a list of tasks from CSV, as spreadsheets save it, or from JSON lines.
package taskfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxTasks is what session.batch takes.
const MaxTasks = 500

// Row is one task. A field is empty where the file does not give it.
type Row struct {
	// Line is where the row starts, counting from 1.
	Line                                             int
	Task, Title, Project, Blueprint, Base, DedupeKey string
}

// Problem is a mistake on a line.
type Problem struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// File is the rows that could be read, and what is wrong with the rest.
type File struct {
	Rows     []Row
	Problems []Problem
}

// Parse reads text in UTF-8 that has no byte-order mark.
func Parse(text string) File {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var f File
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["):
		f.readJSONLines(text)
	default:
		f.readCSV(text)
	}
	if len(f.Rows)+len(f.Problems) == 0 {
		f.note(1, errors.New("there are no tasks; give a row that names the columns, and then a row for each task"))
	}
	return f
}

func (f *File) note(line int, err error) { f.Problems = append(f.Problems, Problem{line, err.Error()}) }

// full reports whether a row on that line would be one too many, and notes it.
func (f *File) full(line int) bool {
	if len(f.Rows)+len(f.Problems) < MaxTasks {
		return false
	}
	f.note(line, fmt.Errorf("a file can have at most %d tasks; move the rest to another", MaxTasks))
	return true
}

// column is a field of a Row.
type column int

const (
	unnamed column = iota
	ignored
	task
	title
	project
	blueprint
	base
	dedupeKey
)

var columnsByName = map[string]column{
	"": unnamed, "task": task, "title": title, "project": project, "blueprint": blueprint,
	"base": base, "basebranch": base, "dedupekey": dedupeKey, "dedupe": dedupeKey,
}

// plain drops letter case, spacing and punctuation from a column's name.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// columnsOf refuses a name that it does not know: skipping "projet" would start tasks in the wrong Project.
func columnsOf(names []string) ([]column, error) {
	columns := make([]column, len(names))
	var unknown []string
	for i, name := range names {
		c, known := columnsByName[plain(name)]
		switch {
		case strings.HasPrefix(trim(name), "#"):
			c = ignored
		case !known:
			unknown = append(unknown, fmt.Sprintf("%.40q", trim(name)))
		case c != unnamed && slices.Contains(columns, c):
			return nil, fmt.Errorf("%.40q is given twice; remove one", trim(name))
		}
		columns[i] = c
	}
	if unknown != nil {
		return nil, fmt.Errorf("no column is named %.1000s; use task, title, project, blueprint, base or dedupe key, or put # before a name to leave it out", strings.Join(unknown, " or "))
	}
	return columns, nil
}

func (f *File) add(line int, columns []column, values []string) {
	var cells [dedupeKey + 1]string
	for i, value := range values {
		if value = trim(value); value == "" {
			continue
		}
		if i >= len(columns) || columns[i] == unnamed {
			f.note(line, fmt.Errorf("%.40q is in a column that has no name; if it belongs to the cell before it, put that cell in double quotes", value))
			return
		}
		cells[columns[i]] = value
	}
	if cells[task] == "" {
		f.note(line, errors.New("the task is blank; say what should be done, or remove the row"))
		return
	}
	f.Rows = append(f.Rows, Row{line, cells[task], cells[title], cells[project], cells[blueprint], cells[base], cells[dedupeKey]})
}

// trim drops from both ends what cannot be seen, including the mark that ends a DOS file.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\x1a' || r == '\ufeff' || r == '\u200b'
	})
}
