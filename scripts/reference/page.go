package main

import (
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/internal/operation"
)

// page is a Markdown file.
type page struct{ strings.Builder }

func newPage(introduction string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- %s -->\n\n%s", generated, introduction)
	return p
}

// block adds a heading or a paragraph, unless it is empty.
func (p *page) block(text string) {
	if text != "" {
		fmt.Fprintf(p, "\n%s\n", text)
	}
}

func (p *page) table(headings ...string) {
	fmt.Fprintf(p, "\n| %s |\n%s|\n", strings.Join(headings, " | "), strings.Repeat("|---", len(headings)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.WriteString("|\n")
}

func code(text string) string { return "`" + text + "`" }

// link points to an operation's heading in a file, by the anchor that forges give it.
func link(file string, op operation.Operation) string {
	return fmt.Sprintf("[`%s`](%s#%s)", op.GetName(), file, strings.ReplaceAll(op.GetName(), ".", ""))
}
