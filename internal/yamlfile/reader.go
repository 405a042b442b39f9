// Package yamlfile reads YAML files that people write, and names the line of each mistake.
package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
)

// maxDepth counts levels with every alias expanded.
const maxDepth = 16

// Format is a kind of file.
type Format struct {
	// Name is what one file holds, such as "Blueprint".
	Name string
	// IfEmpty is the advice for a file with nothing in it.
	IfEmpty string
	// MaxSize bounds the file in bytes, and the text that its aliases expand to.
	MaxSize int
	// MaxNodes bounds its keys and values, with every alias expanded.
	MaxNodes int
	// PlainSpaces refuses the no-break spaces that come with text pasted from a page.
	PlainSpaces bool
}

// Reader reads one file. It collects problems and carries on, so that one check shows them all.
type Reader struct {
	lines    []string
	problems Problems
}

// Fail records a problem.
func (r *Reader) Fail(line int, format string, args ...any) {
	r.problems = append(r.problems, Problem{line, fmt.Sprintf(format, args...)})
}

// Failures counts the problems so far.
func (r *Reader) Failures() int { return len(r.problems) }

// Err returns the [Problems], or nil if there are none.
func (r *Reader) Err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return r.problems
}
