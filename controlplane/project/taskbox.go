package project

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/tools"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func tidyTaskbox(p, before *v1.Project) error {
	switch {
	case before != nil && p.GetTaskbox() != before.GetTaskbox():
		return refuse.Invalid("a Project cannot become a taskbox, or stop being one; create another")
	case p.GetTaskbox() && len(p.GetRepositories()) > 0:
		return refuse.Invalid("a taskbox has no repository; leave out --repo")
	case p.GetTaskbox():
		p.Blueprint = cmp.Or(p.GetBlueprint(), blueprint.TaskboxDefault)
	}
	return nil
}

// CheckFit refuses a Blueprint that could not run in a Project.
func CheckFit(p *v1.Project, graph *blueprint.Blueprint) error {
	if why := graph.NeedsRepository(); p.GetTaskbox() && why != "" {
		return refuse.NotReady("the Blueprint %s needs a repository, as %s, and %s is a taskbox; choose another with --blueprint", graph.Name, why, p.GetName())
	}
	return nil
}

func tidyTools(ctx context.Context, q *db.Queries, organization uuid.UUID, p, before *v1.Project) error {
	tidied := map[string]v1.ToolPermission{}
	var added []string
	for given, permission := range p.GetTools() {
		name := strings.ToLower(strings.TrimSpace(given))
		if _, _, ok := blueprint.SplitTool(name); !ok {
			return refuse.Invalid("%q names no tool; write SERVER.TOOL, or SERVER.* for all of a server's", given)
		}
		if other, twice := tidied[name]; twice && other != permission {
			return refuse.Invalid("%s is given twice; say once whether it needs approval", name)
		}
		if _, known := before.GetTools()[name]; !known {
			added = append(added, name)
		}
		tidied[name] = permission
	}
	p.Tools = tidied
	return tools.Check(ctx, q, organization, added)
}
