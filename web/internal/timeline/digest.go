package timeline

import (
	"slices"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// all yields the entries and their items, in order.
func (t *Timeline) all(yield func(*Entry) bool) {
	for _, entry := range t.Entries {
		if !yield(entry) {
			return
		}
		for _, item := range entry.Items {
			if !yield(item) {
				return
			}
		}
	}
}

// Steps returns the visits of the last Run that had any, in order.
func (t *Timeline) Steps() (steps []*Entry) {
	for _, entry := range t.Entries {
		if entry.GetStepStarted() == nil || entry.GetItem() != "" {
			continue
		}
		if len(steps) > 0 && steps[0].GetRun() != entry.GetRun() {
			steps = nil
		}
		steps = append(steps, entry)
	}
	return steps
}

// Plan is a result named "plan". Item is its repository, if it has one.
type Plan struct{ Item, Text string }

// Plans returns those of the last step that made any.
func (t *Timeline) Plans() []Plan {
	for _, entry := range slices.Backward(t.Entries) {
		var plans []Plan
		for _, part := range append([]*Entry{entry}, entry.Items...) {
			for _, result := range part.End.GetStepFinished().GetResults() {
				if result.GetName() == "plan" && result.GetText() != "" {
					plans = append(plans, Plan{part.GetItem(), result.GetText()})
				}
			}
		}
		if len(plans) > 0 {
			return plans
		}
	}
	return nil
}

// Finding is one, with what became of it. Answer is nil while nothing has.
type Finding struct {
	*v1.Finding
	Answer *v1.Answer
}

// Findings returns every Review's, oldest first.
func (t *Timeline) Findings() (findings []*Finding) {
	byID := map[string]*Finding{}
	for entry := range t.all {
		for _, event := range append([]*v1.Event{entry.Event}, entry.Notes...) {
			if found := event.GetFound(); found != nil && byID[found.GetId()] == nil {
				byID[found.GetId()] = &Finding{Finding: found}
				findings = append(findings, byID[found.GetId()])
			} else if finding := byID[event.GetAnswered().GetId()]; finding != nil && event.GetAnswered() != nil {
				finding.Answer = event.GetAnswered()
			}
		}
	}
	return findings
}
