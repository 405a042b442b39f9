package session

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/controlplane/provider"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/hosts"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// Plan is what a Session's next Run would work with.
type Plan struct {
	Project      project.Project
	Blueprint    string
	Repositories []db.SessionRepository
	Models       map[string]*runnerv1.Model
}

// Plan joins what a Session is pinned to with its Project's settings as they are now.
func (s *Service) Plan(ctx context.Context, q *db.Queries, session db.Session) (Plan, error) {
	organization := session.OrganizationID
	p, err := project.ByID(ctx, q, organization, session.ProjectID)
	if err != nil {
		return Plan{}, err
	}
	pinned, err := q.GetBlueprint(ctx, organization, session.Blueprint, session.BlueprintVersion)
	if err != nil {
		return Plan{}, fmt.Errorf("read the Session's Blueprint: %w", err)
	}
	graph, err := blueprint.Parse([]byte(pinned.Source))
	if err != nil {
		return Plan{}, refuse.NotReady("this version of devboxes cannot read the Session's Blueprint: %v", err)
	}
	for name, stage := range p.GetStages() {
		graph.Override(name, stage.GetModel(), stage.GetEffort())
	}
	plan := Plan{Project: p, Blueprint: pinned.Source}
	if plan.Models, err = s.Providers.Resolve(ctx, q, organization, p.Project, graph); err != nil {
		return Plan{}, err
	}
	plan.Repositories, err = q.ListSessionRepositories(ctx, organization, session.ID)
	return plan, err
}

// local reports whether the Run would use a path or a loopback address.
func (p Plan) local() bool {
	return slices.ContainsFunc(p.Repositories, func(r db.SessionRepository) bool {
		url, err := giturl.Parse(r.URL)
		return err == nil && url.IsLocal()
	}) || slices.ContainsFunc(slices.Collect(maps.Values(p.Models)), func(m *runnerv1.Model) bool {
		return provider.IsLocal(m.GetProvider())
	}) || slices.ContainsFunc(p.Project.GetWorkspace().GetAllowedHosts(), func(text string) bool {
		host, err := hosts.Parse(text)
		return err == nil && host.IsLocal()
	})
}
