package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/toolserver"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxOffered leaves room for the agent's own tools in the 128 that OpenAI's APIs take.
const maxOffered = 120

// Offer returns the servers whose tools a Blueprint's agents are offered in a Project, with just
// those tools. It refuses a Blueprint that could not have all that it names.
func Offer(ctx context.Context, q *db.Queries, organization uuid.UUID, graph *blueprint.Blueprint, p *v1.Project) ([]*runnerv1.ToolServer, error) {
	servers, err := lookUp(ctx, q, organization, actions(graph, p))
	if err != nil {
		return nil, err
	}

	agents := slices.DeleteFunc(slices.Clone(graph.Steps), func(step *blueprint.Step) bool { return step.Agent == nil })
	listed, counts := toolserver.Permissions(p.GetTools()), map[string]int{}
	for _, server := range servers {
		server.Tools = slices.DeleteFunc(server.Tools, func(tool *v1.Tool) bool {
			unused := true
			for _, step := range agents {
				if graph.Permit(step.Agent, listed, server.GetName(), tool.GetName()) != "" {
					unused = false
					counts[step.Name]++
				}
			}
			return unused
		})
	}
	for _, step := range agents {
		if n := counts[step.Name]; n > maxOffered {
			return nil, refuse.NotReady("the step %s would be offered %d connected tools, and a model takes %d; name the tools that it needs in place of SERVER.*", step.Name, n, maxOffered)
		}
	}
	return servers, nil
}

// actions returns those that a Blueprint's agents are offered in a Project, each with who names it.
func actions(graph *blueprint.Blueprint, p *v1.Project) map[string]string {
	named := map[string]string{}
	for _, step := range graph.Steps {
		if step.Agent != nil {
			for _, action := range step.Agent.Actions {
				named[action] = "the Blueprint " + graph.Name
			}
		}
	}
	if named[blueprint.Tools] != "" {
		for action := range p.GetTools() {
			named[action] = "the Project " + p.GetName()
		}
	}
	return named
}

// Named returns the names of the servers that Offer would, whatever their state.
func Named(graph *blueprint.Blueprint, p *v1.Project) (servers []string) {
	for action := range actions(graph, p) {
		if server, _, connected := blueprint.SplitTool(action); connected {
			servers = append(servers, server)
		}
	}
	return servers
}

// Check refuses actions that name a server or a tool that is not there.
func Check(ctx context.Context, q *db.Queries, organization uuid.UUID, added []string) error {
	named := map[string]string{}
	for _, action := range added {
		named[action] = "the Project"
	}
	_, err := lookUp(ctx, q, organization, named)
	return err
}

// lookUp returns, by name, the servers of those actions that are connected tools.
func lookUp(ctx context.Context, q *db.Queries, organization uuid.UUID, named map[string]string) (servers []*runnerv1.ToolServer, err error) {
	// In order, a server's actions come together, as each starts with its name and a dot.
	for _, action := range slices.Sorted(maps.Keys(named)) {
		name, tool, connected := blueprint.SplitTool(action)
		if !connected {
			continue
		}
		who := fmt.Sprintf("%s names %s, but", named[action], action)
		if len(servers) == 0 || servers[len(servers)-1].GetName() != name {
			server, err := ready(ctx, q, organization, name)
			if reason, refused := refuse.Reason(err); refused {
				return nil, refuse.NotReady("%s %s", who, reason)
			} else if err != nil {
				return nil, err
			}
			servers = append(servers, server)
		}
		has := func(t *v1.Tool) bool { return strings.EqualFold(t.GetName(), tool) }
		if tool != blueprint.EveryTool && !slices.ContainsFunc(servers[len(servers)-1].GetTools(), has) {
			return nil, refuse.NotReady("%s %s has no such tool; `devboxes tool show %[2]s` shows its tools, and `devboxes tool check %[2]s` lists them afresh", who, name)
		}
	}
	return servers, nil
}

func ready(ctx context.Context, q *db.Queries, organization uuid.UUID, name string) (*runnerv1.ToolServer, error) {
	row, err := find(ctx, q, organization, name)
	if err != nil {
		return nil, err
	}
	if row.Lapse != "" {
		return nil, refuse.NotReady("%s", problem(row))
	}
	catalog := &v1.ToolServer{}
	err = proto.Unmarshal(row.Catalog, catalog)
	return &runnerv1.ToolServer{Name: row.Name, Url: row.URL, Tools: catalog.GetTools()}, err
}
