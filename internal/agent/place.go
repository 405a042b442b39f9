package agent

import "strings"

// maxListed is how many nested instruction files, and how many notes, a brief names for a repository.
const maxListed = 50

func (l *loop) tellPlace(p *draft, unread [][]string) {
	p.para("# Where you are")
	p.para("The work directory is %s.", l.brief.WorkDir)
	if len(l.brief.Repositories) == 0 {
		p.more("There is no repository, so your summary and results are all that is kept.")
	}
	// With dozens of repositories, the lists share the room of a few.
	listed := min(maxListed, 4*maxListed/max(len(l.brief.Repositories), 1))
	for i, r := range l.brief.Repositories {
		l.tellRepository(p, r)
		if len(unread[i])+len(r.NestedInstructions) > 0 {
			p.more("These instruction files are not shown in full.")
			p.more("Each governs its own directory and those below, so before you work there, read it with `git show %s:PATH`:", r.BaseCommit)
			p.paths(unread[i], len(unread[i]), "")
			p.paths(r.NestedInstructions, listed, "git ls-files '*AGENTS.md' '*CLAUDE.md'")
		}
		if len(r.Knowledge) > 0 {
			p.line("It has these skills and notes. Read those that bear on your step; where one disagrees with the code, the code is right:")
			p.paths(r.Knowledge, listed, "git ls-files '*SKILL.md' .agents/knowledge")
		}
	}
	if len(l.brief.Hosts) > 0 {
		p.para("The sandbox can reach these hosts, with no proxy settings: %s", l.short(strings.Join(l.brief.Hosts, ", ")))
	}
	if l.brief.TestCommand != "" {
		p.para("The Project's tests are run, in a repository's root, with:\n%s", quote("test_command", l.brief.TestCommand))
	}
}

func (l *loop) tellRepository(p *draft, r Repository) {
	p.para("The repository %s is at %s, on a branch made for this task from %s.", r.Name, r.Path, r.BaseBranch)
	if r.Changed {
		p.more("The branch has work on it.")
	}
	if r.Changed || !l.brief.ReadOnly && !r.Elsewhere {
		p.more("`git diff %s` shows the branch's whole change, except for untracked files.", r.BaseCommit)
	} else {
		p.more("Nothing has changed in it since %s.", r.BaseCommit)
	}
	if r.Elsewhere && !l.brief.ReadOnly {
		p.more("It is here for you to read: any change that you make to it is dropped.")
	}
}

// paths lists the first few, and names the command that shows the rest.
func (p *draft) paths(paths []string, limit int, command string) {
	for _, path := range paths[:min(len(paths), limit)] {
		p.line("- %q", path)
	}
	if more := len(paths) - limit; more > 0 {
		p.line("- and %d more, which `%s` lists", more, command)
	}
}
