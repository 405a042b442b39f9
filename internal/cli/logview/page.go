package logview

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/devboxes/devboxes/internal/cli/screen"
)

const (
	gutterWidth = 7
	// pipedWidth bounds a one-line entry where no terminal says how wide a line is.
	pipedWidth = 200
	minWidth   = 40
)

// page lays out lines. Everything inside a Run sits behind a gutter with the Run's clock, so no
// text can pass for one of the log's own headings.
type page struct {
	out        *screen.Screen
	start, now time.Time
	// label follows the gutter, on the lines of one item of a step.
	label string

	shownClock string
	begun      bool
	wantGap    bool
	midLine    bool
}

// endLine ends a line that a command left unfinished.
func (p *page) endLine() {
	if p.midLine {
		p.out.Printf("\n")
	}
	p.midLine = false
}

// gap puts one blank line before whatever comes next.
func (p *page) gap() {
	p.wantGap, p.shownClock = p.begun, ""
}

func (p *page) beginLine() {
	p.endLine()
	if p.wantGap {
		p.out.Printf("\n")
	}
	p.begun, p.wantGap = true, false
}

// gutter shows the clock when it has moved.
func (p *page) gutter() screen.Span {
	var clock string
	if !p.start.IsZero() {
		seconds := int(max(p.now.Sub(p.start), 0).Seconds())
		clock = fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	if clock == p.shownClock {
		return screen.Plain.Of(strings.Repeat(" ", gutterWidth))
	}
	p.shownClock = clock
	return screen.Faint.Of(fmt.Sprintf("%*s ", gutterWidth-1, clock))
}

// heading prints a line at the margin.
func (p *page) heading(spans ...screen.Span) {
	p.beginLine()
	p.out.Print(append(spans, screen.Plain.Of("\n"))...)
}

// paragraph prints text under a heading.
func (p *page) paragraph(text string) {
	for _, line := range p.wrap(text, 2) {
		if line != "" {
			line = "  " + line
		}
		p.heading(screen.Plain.Of(line))
	}
}

// line prints a line behind the gutter.
func (p *page) line(spans ...screen.Span) {
	p.heading(append([]screen.Span{p.gutter(), screen.Accent.Of(p.label)}, spans...)...)
}

func (p *page) margin() int { return gutterWidth + ansi.StringWidth(p.label) }

// fitted is line, with the last span cut so that it does not wrap.
func (p *page) fitted(spans ...screen.Span) {
	room := pipedWidth
	if p.out.Width >= minWidth {
		room = p.out.Width - p.margin()
	}
	last := &spans[len(spans)-1]
	for _, span := range spans[:len(spans)-1] {
		room -= ansi.StringWidth(span.Text)
	}
	last.Text = ansi.Truncate(strings.ReplaceAll(last.Text, "\t", "    "), max(room, 1), "…")
	p.line(spans...)
}

// prose prints wrapped text behind the gutter, after a mark that is two columns wide.
func (p *page) prose(tone screen.Tone, mark, text string) {
	for _, line := range p.wrap(text, p.margin()+2) {
		if line != "" {
			p.line(tone.Of(mark + line))
			mark = "  "
		} else if p.label == "" { // among other items' lines, a blank one would part nothing
			p.heading()
		}
	}
}

func (p *page) wrap(text string, indent int) []string {
	if p.out.Width >= minWidth {
		text = ansi.Wrap(screen.Clean(text), p.out.Width-indent, "")
	}
	return split(text)
}

// stream prints a command's cleaned output as it comes, without waiting for the end of a line.
func (p *page) stream(piece string) {
	var spans []screen.Span
	for line := range strings.Lines(piece) {
		if !p.midLine {
			p.beginLine()
			spans = append(spans, p.gutter(), screen.Accent.Of(p.label), screen.Faint.Of("  │ "))
		}
		spans = append(spans, screen.Plain.Of(line))
		p.midLine = !strings.HasSuffix(line, "\n")
	}
	p.out.Print(spans...)
}

// split returns the lines of untrusted text, less blank ones at either end.
func split(text string) []string {
	text = strings.TrimLeft(strings.TrimRight(screen.Clean(text), " \t\n"), "\n")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}
