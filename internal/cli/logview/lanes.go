package logview

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxLabel = 16
	// maxHeld is the most of an unfinished line that is held back.
	maxHeld = 4096
)

// lane is one of the things that write to the log at once: an item of a step, or the step itself.
type lane struct {
	// tag is the item, or a number and the start of it where that is too long for every line.
	item, tag string
	calls     map[string]*v1.ToolCalled // unanswered, by id
	filter    screen.Filter
	// held is output that waits for the end of its line, so that other items' does not break it.
	held string
}

func (l *lane) title() string {
	if number, _, _ := strings.Cut(l.tag, " "); l.tag != screen.Line(l.item) {
		return number + " " + screen.Line(l.item)
	}
	return l.tag
}

// lanes is what the View knows of the step in progress.
type lanes struct {
	// lane is that of the event being shown.
	lane     *lane
	byItem   map[string]*lane
	items    []*lane
	tagWidth int
	// detail is the step's, and outcomes are those of its items.
	detail   string
	outcomes []string
}

// enter turns to an event's lane, once what was held back has had its turn.
func (v *View) enter(event *v1.Event) {
	item := event.GetItem()
	begins := item == "" && event.GetStepStarted() != nil
	if begins || event.GetRunChanged() != nil || item == "" && event.GetStepFinished() != nil {
		v.releaseAll()
	}
	if begins || v.byItem == nil {
		v.lanes = lanes{byItem: map[string]*lane{}}
	}
	if v.byItem[item] == nil {
		v.byItem[item] = v.newLane(item)
	}
	v.turnTo(v.byItem[item])
	if event.GetOutput() == nil {
		v.release()
	}
}

func (v *View) newLane(item string) *lane {
	l := &lane{item: item, tag: screen.Line(item), calls: map[string]*v1.ToolCalled{}}
	if item == "" {
		return l
	}
	if v.items = append(v.items, l); l.tag == "" || ansi.StringWidth(l.tag) > maxLabel {
		l.tag = ansi.Truncate(fmt.Sprintf("#%d %s", len(v.items), l.tag), maxLabel, "…")
	}
	v.tagWidth = max(v.tagWidth, ansi.StringWidth(l.tag))
	return l
}

func (v *View) turnTo(l *lane) {
	if l != v.lane {
		v.endLine()
	}
	if v.lane, v.label = l, ""; l.item != "" {
		v.label = "  " + l.tag + strings.Repeat(" ", v.tagWidth+1-ansi.StringWidth(l.tag))
	}
}

func (v *View) output(piece string) {
	text := v.lane.held + v.lane.filter.Clean(piece)
	end := len(text)
	if rest := strings.LastIndexByte(text, '\n') + 1; v.lane.item != "" && end-rest <= maxHeld {
		end = rest
	}
	v.lane.held = text[end:]
	v.stream(text[:end])
}

func (v *View) release() {
	v.stream(v.lane.held)
	v.lane.held = ""
}

func (v *View) releaseAll() {
	for _, l := range v.items {
		v.turnTo(l)
		v.release()
	}
}

// Flush ends the lines that commands left unfinished.
func (v *View) Flush() {
	v.releaseAll()
	v.endLine()
}
