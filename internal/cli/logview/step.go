package logview

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (v *View) stepStarted(step string, started *v1.StepStarted) {
	if item := v.lane.item; item != "" {
		var detail string
		if started.GetDetail() != v.detail {
			detail = started.GetDetail()
		}
		v.label = "" // the names to come may be longer, so it is too soon to line them up
		v.command([]screen.Span{screen.Accent.Of("  ▹ " + v.lane.title())}, screen.Faint.Of(" · "), detail)
		return
	}
	name := screen.Line(step)
	if started.GetVisit() > 1 {
		name += fmt.Sprintf(" (visit %d)", started.GetVisit())
	}
	v.detail = started.GetDetail()
	detail := v.detail
	// Any other kind of step shows in its detail.
	if kind := started.GetKind(); (kind == "review" || kind == "approval") && !strings.Contains(step, kind) {
		detail = human.Join(kind, detail)
	}
	v.gap()
	v.command([]screen.Span{screen.Accent.Of("▸ "), screen.Strong.Of(name)}, screen.Faint.Of(" · "), detail)
}

func (v *View) stepFinished(step string, finished *v1.StepFinished) {
	tone, mark, outcome := screen.Good, "✓ ", finished.GetOutcome()
	if o := blueprint.Outcome(outcome); o == blueprint.Failed || o == blueprint.Exhausted {
		tone, mark = screen.Bad, "✗ "
	} else if !finished.GetSucceeded() {
		tone, mark = screen.Plain, "→ " // an outcome that only picks an edge
	}
	var took string
	if finished.GetDuration() != nil {
		took = human.Duration(finished.GetDuration().AsDuration())
	}
	heading := outcome
	if v.lane.item == "" {
		heading, v.summary = step+": "+outcome, finished.GetSummary()
	} else {
		v.outcomes = append(v.outcomes, outcome)
	}
	v.line(tone.Of(mark+screen.Line(heading)), Aside(took, human.Usage(finished.GetUsage())))
	if v.lane.item == "" && slices.Contains(v.outcomes, outcome) && !v.verbose {
		return // the rest only joins what its items said
	}
	v.prose(screen.Plain, "  ", finished.GetSummary())
	for _, result := range finished.GetResults() {
		value := " " + result.GetText()
		if len(result.GetList()) > 0 {
			value = "\n- " + strings.Join(result.GetList(), "\n- ")
		}
		v.prose(screen.Faint, "  ", result.GetName()+":"+value)
	}
}

func (v *View) found(finding *v1.Finding) {
	tone := screen.Plain
	switch finding.GetSeverity() {
	case v1.Severity_SEVERITY_CRITICAL:
		tone = screen.Bad
	case v1.Severity_SEVERITY_MAJOR:
		tone = screen.Warning
	}
	where := path.Join(finding.GetRepository(), finding.GetPath())
	if finding.GetPath() != "" && finding.GetLine() > 0 {
		where += fmt.Sprint(":", finding.GetLine())
	}
	v.line(tone.Of("● "+screen.Line(finding.GetId()+" "+human.Word(finding.GetSeverity()))), Aside(where))
	v.prose(screen.Plain, "  ", finding.GetText())
}

func (v *View) answered(answer *v1.Answer) {
	tone, word := screen.Plain, "answered"
	if answer.GetFixed() {
		tone, word = screen.Good, "fixed"
	} else if strings.HasPrefix(answer.GetId(), "F") { // a Finding, where a comment may need only a reply
		tone, word = screen.Warning, "declined"
	}
	v.line(tone.Of("↳ " + screen.Line(answer.GetId()+" "+word)))
	v.prose(screen.Plain, "  ", answer.GetText())
}
