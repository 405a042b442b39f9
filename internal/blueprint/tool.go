package blueprint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// EveryTool takes the place of TOOL in SERVER.TOOL, for all of a server's tools.
const EveryTool = "*"

var toolPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9_-]{0,62})\.([a-z0-9_.-]{1,128}|\*)$`)

// SplitTool reads SERVER.TOOL, in lower case. ok is false for any other action.
func SplitTool(action string) (server, tool string, ok bool) {
	parts := toolPattern.FindStringSubmatch(action)
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// Permit says what it takes for an agent to call a connected tool, or "" if it is not offered the
// tool. project holds what the action Tools stands for.
//
// A tool's own entry wins over its server's. Where the Blueprint and the Project both speak of a
// tool, either can ask for approval, even of an agent that does not have Tools.
func (b *Blueprint) Permit(agent *Agent, project map[string]Permission, server, tool string) Permission {
	own, every := server+"."+strings.ToLower(tool), server+"."+EveryTool
	listed := cmp.Or(project[own], project[every])
	fromProject := listed != "" && slices.Contains(agent.Actions, Tools)
	switch {
	case !fromProject && !slices.Contains(agent.Actions, own) && !slices.Contains(agent.Actions, every):
		return ""
	case listed == NeedsApproval, fromProject && b.Actions[Tools] == NeedsApproval, cmp.Or(b.Actions[own], b.Actions[every]) == NeedsApproval:
		return NeedsApproval
	}
	return Allow
}

// NeedsRepository says, as the end of a sentence, why the Blueprint cannot run in a taskbox, or returns "".
func (b *Blueprint) NeedsRepository() string {
	for _, step := range b.Steps {
		if why := step.needsRepository(); why != "" {
			return "its step " + step.Name + " " + why
		}
	}
	return ""
}

func (s *Step) needsRepository() string {
	switch {
	case s.Publish != nil:
		return "publishes"
	case s.ForEach != nil && s.ForEach.Repositories:
		return "is done for each repository"
	case s.Command != nil && s.Command.Gate:
		return "is a Gate"
	case s.Command != nil && s.Command.Workspace != "":
		return "runs a repository's " + s.Command.Workspace + " command"
	case s.Agent == nil:
		return ""
	case s.Agent.Review:
		return "reviews a change"
	case s.Agent.Harness != "":
		return "uses a harness"
	case s.Agent.Only != "":
		return "changes a folder"
	case slices.Contains(s.Agent.Actions, Comment):
		return "comments on pull requests"
	case slices.ContainsFunc(s.Agent.Results, func(r Result) bool { return r.Repositories }):
		return "names repositories"
	}
	return ""
}
