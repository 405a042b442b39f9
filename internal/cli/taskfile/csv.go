package taskfile

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// noSeparator is for a file of one column, where a spreadsheet quotes only its own locale's separator.
const noSeparator = '\x1f'

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*\n`)

func (f *File) readCSV(text string) {
	separators := []rune{noSeparator, ',', ';', '\t', '|'}
	if stated := separatorLine.FindStringSubmatch(text); stated != nil {
		separators, text = []rune(stated[1]), text[len(stated[0])-1:] // its line still counts
	}
	rows, header, line := findHeader(text, separators)
	if rows == nil {
		if trim(text) != "" {
			f.note(line, errors.New("the first row must name the columns, and one must be task; remove any rows above that"))
		}
		return
	}
	columns, err := columnsOf(header)
	if err != nil {
		f.note(line, err)
		return
	}
	for {
		cells, line, err := nextRow(rows)
		switch {
		case errors.Is(err, io.EOF), f.full(line):
			return
		case err != nil:
			f.note(line, errors.New(`a double quote is out of place or never closed; put the whole cell in quotes, and write "" for each inside it`))
		case slices.EqualFunc(cells, header, func(a, b string) bool { return plain(a) == plain(b) }):
			f.note(line, errors.New("this row names the columns again; remove it"))
		default:
			f.add(line, columns, cells)
		}
	}
}

// findHeader returns a reader that is past the first row, with the first separator that finds the
// column task there. It returns nil if none does.
func findHeader(text string, separators []rune) (rows *csv.Reader, header []string, line int) {
	for _, separator := range separators {
		rows = csv.NewReader(strings.NewReader(text))
		rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = separator, -1, separator != '\t'
		header, line, _ = nextRow(rows)
		if slices.ContainsFunc(header, func(name string) bool { return strings.EqualFold(trim(name), "task") && !strings.Contains(name, "\t") }) {
			return rows, header, line
		}
	}
	return nil, nil, max(line, 1)
}

// nextRow skips blank rows.
func nextRow(rows *csv.Reader) (cells []string, line int, err error) {
	for {
		cells, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, malformed.StartLine, err
		} else if err != nil {
			return nil, 0, err
		}
		if strings.Trim(trim(strings.Join(cells, "")), ",;") != "" {
			line, _ := rows.FieldPos(0)
			return cells, line, nil
		}
	}
}
