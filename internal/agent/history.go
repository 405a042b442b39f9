package agent

import (
	"slices"
	"strings"
)

// A brief holds the latest of these, at most.
const (
	maxRecords = 60
	maxSettled = 60
)

func (l *loop) tellEarlierSteps(p *draft) {
	if len(l.brief.EarlierSteps) > 0 {
		p.para("# Earlier steps")
	}
	for _, step := range l.brief.EarlierSteps {
		when := ""
		if step.EarlierRun {
			when = ", in an earlier Run"
		}
		p.para("The step %q ended with the outcome %q%s.", step.Name, step.Outcome, when)
		if step.Summary != "" && step.Summary != l.brief.Description {
			p.line("%s", quote("summary", l.short(step.Summary)))
		}
		for _, result := range step.Results {
			l.tellResult(p, result)
		}
		if step.Output != "" {
			p.line("It printed this.")
			if !l.brief.ReadOnly {
				p.more("Find the cause of the failure before you decide what to change.")
			}
			p.line("%s", quote("output", l.long(step.Output)))
		}
	}
}

// tellResult keeps the items of a list apart if they are whole texts, such as a plan for each repository.
func (l *loop) tellResult(p *draft, result Value) {
	p.line("Its result %q:", result.Name)
	if !slices.ContainsFunc(result.List, func(item string) bool { return strings.Contains(item, "\n") }) {
		p.line("%s", quote("result", l.long(result.Text+strings.Join(result.List, "\n"))))
		return
	}
	for _, item := range result.List {
		p.line("%s", quote("result", l.share(item, len(result.List))))
	}
}

func (l *loop) tellRecords(p *draft) {
	if len(l.brief.Records) == 0 {
		return
	}
	var lines []string
	for _, record := range latest(l.brief.Records, maxRecords) {
		lines = append(lines, "- "+record.Kind+": "+oneLine(l.clean(record.Text), l.window.result()))
	}
	p.para("# What agents recorded along the way")
	p.para("%s", quote("records", l.long(strings.Join(lines, "\n"))))
}

func (l *loop) tellSettled(p *draft) {
	settled := latest(l.brief.Settled, maxSettled)
	if len(settled) == 0 {
		return
	}
	p.para("# Earlier findings")
	p.para("These were raised before. Where one is in your field and is said to be fixed, check that it is. " +
		"Do not raise one that was declined again, in any words, unless you have evidence that the reason given is wrong; then give it.")
	for _, s := range settled {
		p.para("%s:\n%s", s.ID, quote("finding", l.share(s.Text, 2*len(settled))))
		switch {
		case s.Answer == nil:
			p.line("It has had no answer. Raise it again only if it still holds and is more than minor.")
		case s.Answer.Fixed:
			p.line("It is said to be fixed:\n%s", quote("answer", l.share(s.Answer.Text, 2*len(settled))))
		default:
			p.line("It was declined:\n%s", quote("answer", l.share(s.Answer.Text, 2*len(settled))))
		}
	}
}

// tellOwed leaves none out, since the report must answer them all.
func (l *loop) tellOwed(p *draft) {
	if len(l.brief.Owed) == 0 {
		return
	}
	p.para("# What you must answer")
	p.para("Pass `finish` one answer for each of these. Check each against the code first: fix what is right, and where " +
		"one is mistaken or beyond the task, change nothing for it and say why.")
	for _, point := range l.brief.Owed {
		if point.Text == "" {
			p.para("%s is the comment with that id among the follow-ups.", point.ID)
		} else {
			p.para("%s:\n%s", point.ID, quote("finding", l.share(point.Text, len(l.brief.Owed))))
		}
	}
}

func latest[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }
