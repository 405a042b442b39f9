// Package timeline folds a Session's events into what its page shows. Entries are named by the event
// that began them, so a page and a stream that read the same log agree on every name.
package timeline

import (
	"fmt"
	"regexp"
	"slices"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web/internal/prose"
)

// Entry is a message, a change of state, a visit to a step, or one item of a visit.
type Entry struct {
	*v1.Event
	// End is the StepFinished or the RunChanged that ended a step, or what followed a Run's start.
	End *v1.Event
	// Notes are always shown, and Lines are folded away.
	Notes, Lines []*v1.Event
	Items        []*Entry
	// Unread means that the Entry may have Lines which were not read.
	Unread bool

	// partial is the start of an escape sequence that the next Output will finish.
	partial string
}

// ID names the Entry in the page.
func (e *Entry) ID() string { return fmt.Sprint("e", e.GetSequence()) }

// Holds reports whether an event begins an Entry that later ones go into.
func Holds(event *v1.Event) bool {
	return event.GetStepStarted() != nil || event.GetRunChanged().GetState() == v1.RunState_RUN_STATE_RUNNING
}

// Open reports whether work is going on in the Entry.
func (e *Entry) Open() bool { return Holds(e.Event) && e.End == nil }

// Bare returns the Entry without what later events put into it.
func (e *Entry) Bare() *Entry { return &Entry{Event: e.Event, End: e.End} }

// Timeline is some of a log, in order.
type Timeline struct {
	Entries []*Entry
	// Last is the sequence number of the last event added.
	Last int64

	// current is the step, or the start of a Run, that events now go into.
	current *Entry
}

// Change is what one event did.
type Change struct {
	// Added is new, inside Parent if that is set.
	Added, Parent *Entry
	Ended         []*Entry
	// Note or Lines went into Parent.
	Note  *v1.Event
	Lines []*v1.Event
}

// Merged joins the changes in a row that only add lines to one Entry.
func Merged(changes []Change) (merged []Change) {
	for _, change := range changes {
		if last := len(merged) - 1; last >= 0 && len(change.Lines) > 0 && len(merged[last].Lines) > 0 && merged[last].Parent == change.Parent {
			merged[last].Lines = append(merged[last].Lines, change.Lines...)
		} else {
			merged = append(merged, change)
		}
	}
	return merged
}

// Skip notes that the log goes on to an event, though those between were not read.
func (t *Timeline) Skip(to int64) {
	if to > t.Last {
		for _, entry := range t.open() {
			entry.Unread = true
		}
		t.Last = to
	}
}

// Add takes the next event. It keeps no Line, so following a log takes little memory.
func (t *Timeline) Add(event *v1.Event) (change Change) {
	t.Skip(event.GetSequence() - 1)
	t.Last = event.GetSequence()
	inside := t.holder(event)
	switch kind := event.GetKind().(type) {
	case *v1.Event_StepStarted:
		if event.GetItem() == "" || t.current == nil {
			return t.begin(event)
		}
		change = Change{Added: &Entry{Event: event}, Parent: t.current}
		t.current.Items = append(t.current.Items, change.Added)
	case *v1.Event_StepFinished:
		if inside != nil && inside.GetStepStarted() != nil && inside.Open() && inside.GetItem() == event.GetItem() {
			return Change{Ended: end(inside, event)}
		}
		// Its start is before what was read or, as when it is exhausted, it had none.
		change.Added = t.append(event)
		change.Added.End = event
	case *v1.Event_RunChanged:
		return t.runChanged(event, kind.RunChanged)
	case *v1.Event_MessageSent, *v1.Event_Decided, *v1.Event_PullRequestChanged:
		change.Added = t.append(event)
	case *v1.Event_Notice, *v1.Event_Pushed, *v1.Event_Recorded, *v1.Event_Found, *v1.Event_Answered:
		if inside == nil || !inside.Open() {
			return Change{Added: t.append(event)}
		}
		inside.Notes = append(inside.Notes, event)
		change = Change{Parent: inside, Note: event}
	default:
		if inside != nil && event.Detail() {
			change = Change{Parent: inside, Lines: []*v1.Event{inside.Clean(event)}}
		}
	}
	return change
}

func (t *Timeline) runChanged(event *v1.Event, changed *v1.RunChanged) (change Change) {
	if Holds(event) {
		return t.begin(event)
	}
	if t.current != nil && t.current.GetRun() == event.GetRun() {
		change.Ended = end(t.current, event)
	}
	// A message or a decision has just said why a Run is queued, unless it lost its Runner.
	if changed.GetState() != v1.RunState_RUN_STATE_QUEUED || changed.GetReason() != "" {
		change.Added = t.append(event)
	}
	return change
}

func (t *Timeline) begin(event *v1.Event) Change {
	change := Change{Ended: end(t.current, event), Added: t.append(event)}
	t.current = change.Added
	return change
}

func (t *Timeline) append(event *v1.Event) *Entry {
	entry := &Entry{Event: event}
	t.Entries = append(t.Entries, entry)
	return entry
}

func end(entry *Entry, by *v1.Event) (ended []*Entry) {
	if entry == nil || !entry.Open() {
		return nil
	}
	for _, item := range entry.Items {
		if item.Open() {
			item.End, ended = &v1.Event{Time: by.GetTime(), Kind: &v1.Event_RunChanged{RunChanged: by.GetRunChanged()}}, append(ended, item)
		}
	}
	entry.End = by
	return append(ended, entry)
}

func (t *Timeline) open() (entries []*Entry) {
	if t.current == nil || !t.current.Open() {
		return nil
	}
	for _, item := range t.current.Items {
		if item.Open() {
			entries = append(entries, item)
		}
	}
	if len(t.current.Items) == 0 {
		entries = append(entries, t.current)
	}
	return entries
}

func (t *Timeline) holder(event *v1.Event) *Entry {
	if t.current != nil && event.GetItem() != "" {
		for _, item := range slices.Backward(t.current.Items) {
			if item.GetItem() == event.GetItem() {
				return item
			}
		}
	}
	return t.current
}

// Fill gives the entries that are open their Lines among the last events of the log.
func (t *Timeline) Fill(tail []*v1.Event) {
	for _, event := range tail {
		if entry := t.holder(event); entry != nil && entry.Open() && event.Detail() && event.GetSequence() > entry.GetSequence() {
			entry.Lines = append(entry.Lines, entry.Clean(event))
		}
	}
	for _, entry := range t.open() {
		entry.Unread = entry.Unread && (len(tail) == 0 || tail[0].GetSequence() > entry.GetSequence()+1)
	}
}

var unfinishedEscape = regexp.MustCompile("\x1b(\\[[0-9;?]{0,32})?$")

// Clean returns a line with no escape sequence in its output, even one that two events share.
func (e *Entry) Clean(line *v1.Event) *v1.Event {
	if output := line.GetOutput(); output != nil {
		text := e.partial + output.GetText()
		e.partial = unfinishedEscape.FindString(text[max(0, len(text)-40):])
		output.Text = prose.Plain(text[:len(text)-len(e.partial)])
	}
	return line
}
