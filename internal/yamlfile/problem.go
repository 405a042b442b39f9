package yamlfile

import (
	"fmt"
	"strings"
)

// Problem is one thing wrong with a file. Lines count from 1.
type Problem struct {
	Line    int
	Message string
}

// Problems is everything wrong with a file, in line order.
type Problems []Problem //nolint:errname // Callers range over it more often than they return it.

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = fmt.Sprintf("line %d: %s", p.Line, p.Message)
	}
	return strings.Join(lines, "\n")
}

// Quote makes the file's own text safe to print, and short.
func Quote[S ~string](text S) string { return fmt.Sprintf("%.80q", text) }

// Advise suggests the choice that a word is a likely slip for, or else lists them all.
func Advise[S ~string](word string, choices []S) string {
	best, nearest := S(""), min(len(word)/3+1, 3)+1
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if len(word) > len(choice)+nearest {
			continue
		}
		if d := distance(word, string(choice)); d < nearest {
			best, nearest = choice, d
		}
	}
	if best != "" {
		return "did you mean " + Quote(best) + "?"
	}
	return "use one of: " + strings.Join(names, ", ")
}

// distance counts the single-byte edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
