package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/cli/api"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	toolAllowed  = v1.ToolPermission_TOOL_PERMISSION_ALLOW
	toolApproved = v1.ToolPermission_TOOL_PERMISSION_APPROVAL
)

// grantTools reads each --tool. `reads` is settled here and now, into names, so that nothing which
// a server says of itself later can allow a call.
func grantTools(ctx context.Context, client *api.Client, flags []string) (map[string]v1.ToolPermission, error) {
	hinted, named := map[string]v1.ToolPermission{}, map[string]v1.ToolPermission{}
	for _, flag := range flags {
		name, level, _ := strings.Cut(strings.ToLower(strings.Join(strings.Fields(flag), "")), "=")
		server, tool, _ := strings.Cut(name, ".")
		tool = cmp.Or(tool, blueprint.EveryTool)
		switch name = server + "." + tool; {
		case strings.TrimSpace(flag) == "": // which empties the list
		case level == "" || level == string(blueprint.NeedsApproval):
			named[name] = toolApproved
		case level == string(blueprint.Allow):
			named[name] = toolAllowed
		case level != "reads" || tool != blueprint.EveryTool:
			return nil, misuse("--tool %s: after = comes approval or allow, or for a whole server, reads", flag)
		default:
			listed, err := client.Tools.GetToolServer(ctx, &v1.GetToolServerRequest{Name: server})
			if err != nil {
				return nil, err
			}
			hinted[name] = toolApproved
			for _, t := range listed.GetServer().GetTools() {
				if t.GetReadOnlyHint() {
					hinted[server+"."+strings.ToLower(t.GetName())] = toolAllowed
				}
			}
		}
	}
	maps.Copy(hinted, named)
	return hinted, nil
}

func toolLines(p *v1.Project) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(p.GetTools())) {
		if p.GetTools()[name] == toolAllowed {
			lines = append(lines, name+": with no approval")
		} else {
			lines = append(lines, name+": a person approves each call")
		}
	}
	return lines
}

// explainTools shows how each --tool was understood.
func (a *app) explainTools(p *v1.Project, flags *projectFlags) {
	switch {
	case p.GetTaskbox() && len(p.GetTools()) == 0:
		a.log.Printf("  It has no tools yet. Give it some with `devboxes project update %s --tool SERVER`.\n", p.GetName())
	case flags.set.Changed("tool"):
		for _, line := range toolLines(p) {
			a.log.Printf("  %s\n", line)
		}
		if !p.GetTaskbox() && len(p.GetTools()) > 0 {
			a.log.Printf("  They are offered by a Blueprint whose actions have `tools: allow`.\n")
		}
	}
}
