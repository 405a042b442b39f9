package trace

import (
	"slices"
	"time"

	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxOpen is far more steps, items and tool calls than a Runner has under way at once.
const maxOpen = 500

// interrupted is the outcome of what began and, as far as the log knows, never ended.
const interrupted = "interrupted"

func (b *Builder) startStep(event *v1.Event, started *v1.StepStarted) {
	s := b.newStep(event)
	s.set(otlp.Int("devboxes.step.visit", started.GetVisit()))
	s.setName("devboxes.step.kind", started.GetKind())
	s.input = clip(started.GetDetail(), maxTextBytes)
	b.keep(s, timeOf(event))
}

func (b *Builder) newStep(event *v1.Event) *span {
	at := placeOf(event)
	parent, name := b.root, "step "+at.step
	if at.item != "" {
		parent, name = b.parent(place{step: at.step}), "item "+at.step
	}
	s := b.start(parent, event.GetSequence(), timeOf(event), name)
	s.at = at
	s.set(otlp.Int("devboxes.attempt", b.attempt))
	s.setName("devboxes.step.name", at.step)
	if b.run.Content || slices.Contains(b.run.ItemNames, at.item) {
		s.setName("devboxes.step.item", at.item)
	}
	return s
}

func (b *Builder) finishStep(event *v1.Event, finished *v1.StepFinished) {
	at := placeOf(event)
	s := b.take(at)
	if s == nil {
		s = b.newStep(event) // an exhausted step ends without having started
	}
	b.abandon(timeOf(event), interrupted, func(inner *span) bool {
		return inner.at.step == at.step && (at.item == "" || inner.at.item == at.item)
	})
	s.setName("devboxes.outcome", finished.GetOutcome())
	s.setTotal(finished.GetUsage())
	if len(s.output) > 0 && finished.GetSummary() != "" {
		s.print("\n")
	}
	s.print(finished.GetSummary())
	// A Review that asks for changes, or a person who rejects, is the Blueprint at work and no error.
	if outcome := blueprint.Outcome(finished.GetOutcome()); outcome == blueprint.Failed || outcome == blueprint.Exhausted {
		s.fail(string(outcome))
	}
	b.end(s, timeOf(event))
}

// keep holds a span open, in place of any other at its place.
func (b *Builder) keep(s *span, now time.Time) {
	b.abandon(now, interrupted, func(old *span) bool { return old.at == s.at })
	if len(b.open) == maxOpen {
		b.end(s, now)
		return
	}
	b.open = append(b.open, s)
}

// abandon ends the open spans that match.
func (b *Builder) abandon(now time.Time, outcome string, match func(*span) bool) {
	b.open = slices.DeleteFunc(b.open, func(s *span) bool {
		if !match(s) {
			return false
		}
		s.setName("devboxes.outcome", outcome)
		b.end(s, now)
		return true
	})
}

func (b *Builder) find(at place) *span {
	if i := slices.IndexFunc(b.open, func(s *span) bool { return s.at == at }); i >= 0 {
		return b.open[i]
	}
	return nil
}

// take returns an open span, if there is one, for the caller to end.
func (b *Builder) take(at place) *span {
	found := b.find(at)
	b.open = slices.DeleteFunc(b.open, func(s *span) bool { return s == found })
	return found
}

// parent returns the span of a step or an item, or failing that the Run's.
func (b *Builder) parent(at place) *span {
	if s := b.find(at); s != nil {
		return s
	}
	return b.root
}

func placeOf(event *v1.Event) place { return place{step: event.GetStep(), item: event.GetItem()} }
