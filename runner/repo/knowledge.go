package repo

import (
	"regexp"
	"slices"
)

// maxKnowledge is how many files are named, since each takes a line of every agent's prompt.
const maxKnowledge = 200

// isKnowledge matches notes, and the skills of any tool that keeps them in a hidden folder.
var isKnowledge = regexp.MustCompile(`^\.(agents/knowledge/|[^/]+/skills/(.+/)?(?i:SKILL\.md)$)`).MatchString

// Knowledge returns the paths of the files under .agents/knowledge and of each SKILL.md under a
// folder such as .agents/skills or .claude/skills, in the base branch as it was at Open.
func (r *Repo) Knowledge() []string { return slices.Clone(r.survey.knowledge) }
