package agent

import (
	"cmp"
	"strings"
)

// What a brief holds of each thing, at most. The task, the follow-ups in hand and the step's
// instructions are never cut.
const (
	maxEarlierFollowUps = 20
	maxNestedFiles      = 50
)

// briefing writes the first message. testdata/brief.md shows one with every part.
func (l *loop) briefing(unread [][]string) string {
	var p draft
	l.tellPlace(&p, unread)
	l.tellTask(&p)
	l.tellEarlierSteps(&p)
	if len(l.brief.Notes) > 0 {
		p.para("# Notes from devboxes\n")
		for _, note := range l.brief.Notes {
			p.line("- %s", l.short(note))
		}
	}
	if len(l.brief.FollowUps) > 0 {
		p.para("# What is asked now")
		p.para("This Run is for the follow-ups below. Build on what is already on the branch. Where messages disagree, the later one wins.")
		for _, text := range l.brief.FollowUps {
			p.line("%s", quote("follow_up", text))
		}
	}
	l.tellStep(&p)
	return l.prompt(p.String())
}

func (l *loop) tellPlace(p *draft, unread [][]string) {
	p.para("# Where you are")
	p.para("The work directory is %s.", l.brief.WorkDir)
	if len(l.brief.Repositories) == 0 {
		p.more("There is no repository, so your summary and results are all that is kept.")
	}
	for i, r := range l.brief.Repositories {
		p.para("The repository %s is at %s, on a branch made for this task from %s.", r.Name, r.Path, r.BaseBranch)
		p.more("`git diff %s` shows the branch's whole change, except for untracked files.", r.BaseCommit)
		listed := min(len(r.NestedInstructions), maxNestedFiles)
		if len(unread[i])+listed > 0 {
			p.more("These instruction files are not shown in full.")
			p.more("Each governs its own directory and those below, so before you work there, read it with `git show %s:PATH`:", r.BaseCommit)
		}
		for _, path := range append(unread[i], r.NestedInstructions[:listed]...) {
			p.line("- %q", path)
		}
		if more := len(r.NestedInstructions) - listed; more > 0 {
			p.line("- and %d more, which `git ls-files '*AGENTS.md' '*CLAUDE.md'` lists", more)
		}
	}
	if len(l.brief.Hosts) > 0 {
		p.para("The sandbox can reach these hosts, with no proxy settings: %s", l.short(strings.Join(l.brief.Hosts, ", ")))
	}
	if l.brief.TestCommand != "" {
		p.para("The Project's tests are run, in a repository's root, with:\n%s", quote("test_command", l.brief.TestCommand))
	}
}

func (l *loop) tellTask(p *draft) {
	p.para("# The task")
	p.para("%s", quote("task", l.brief.Task))
	if earlier := l.brief.EarlierFollowUps; len(earlier) > 0 {
		p.para("People followed it up with these messages, oldest first, which were for earlier Runs.")
		if forgotten := len(earlier) - maxEarlierFollowUps; forgotten > 0 {
			p.more("The first %d are left out.", forgotten)
			earlier = earlier[forgotten:]
		}
		for _, text := range earlier {
			p.line("%s", quote("earlier_follow_up", l.short(text)))
		}
	}
	if l.brief.Title != "" || l.brief.Description != "" {
		p.para("# The pull request so far")
		p.para("If you change anything, your title and summary will replace these, so keep what is still true.")
		p.line("%s\n%s", quote("title", l.short(l.brief.Title)), quote("description", l.long(l.brief.Description)))
	}
}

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
			p.line("Its result %q:\n%s", result.Name, quote("result", l.long(cmp.Or(result.Text, strings.Join(result.List, "\n")))))
		}
		if step.Output != "" {
			p.line("It printed this. Find the cause of the failure before you decide what to change.\n%s", quote("output", l.long(step.Output)))
		}
	}
}

func (l *loop) tellStep(p *draft) {
	p.para("%s", strings.TrimSuffix("# Your step: "+l.brief.Step, ": "))
	if l.brief.Instructions == "" {
		p.para("Do what is asked.")
	} else {
		p.para("The team's instructions for this step say which part of the work is yours.\n%s", quote("step_instructions", l.brief.Instructions))
	}
	var outcomes []string
	for _, outcome := range l.brief.Outcomes {
		outcomes = append(outcomes, "`"+string(outcome)+"`")
	}
	p.para("Finish with the outcome %s, or with `failed` if you cannot do the step.", strings.Join(outcomes, " or "))
	if len(l.brief.Results) > 0 {
		p.more("Later steps depend on the `results` that you pass, and see nothing else of this conversation but your summary.")
	}
}

// long cuts a text to the size of a tool's result, and short to a quarter of that.
func (l *loop) long(text string) string  { return clip(l.clean(text), l.window.result()) }
func (l *loop) short(text string) string { return clip(l.clean(text), l.window.result()/4) }
