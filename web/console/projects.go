package console

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (c *Console) mountProjects() {}

// projectChoices is what a Project's settings can name.
type projectChoices struct {
	providers  []*v1.Provider
	blueprints []*v1.Blueprint
	runners    []*v1.Runner
}

func (c *projectChoices) read(v *visit) error {
	var reads errgroup.Group
	reads.Go(func() error {
		res, err := v.Providers.ListProviders(v.ctx, &v1.ListProvidersRequest{})
		c.providers = res.GetProviders()
		return err
	})
	reads.Go(func() error {
		res, err := v.Blueprints.ListBlueprints(v.ctx, &v1.ListBlueprintsRequest{})
		c.blueprints = res.GetBlueprints()
		return err
	})
	reads.Go(func() error {
		res, err := v.Runners.ListRunners(v.ctx, &v1.ListRunnersRequest{})
		c.runners = res.GetRunners()
		return err
	})
	return reads.Wait()
}

// needModel reports whether there are providers, but none that has a default model.
func (c *projectChoices) needModel() bool {
	return len(c.providers) > 0 && !slices.ContainsFunc(c.providers, func(p *v1.Provider) bool { return startMakers[p.GetName()] != 0 })
}

// projectSummary says what a Project works on. It is empty for nil.
func projectSummary(p *v1.Project) string {
	repositories := p.GetRepositories()
	switch {
	case p.GetTaskbox():
		return "Taskbox"
	case len(repositories) == 0:
		return ""
	case len(repositories) == 1:
		return strings.TrimPrefix(repositories[0].GetUrl(), "https://")
	}
	return fmt.Sprintf("%s and %d more", strings.TrimPrefix(repositories[0].GetUrl(), "https://"), len(repositories)-1)
}

// updateProject changes only the named fields.
func updateProject(v *visit, p *v1.Project, fields ...string) error {
	_, err := v.Projects.UpdateProject(v.ctx, &v1.UpdateProjectRequest{Project: p, UpdateMask: &fieldmaskpb.FieldMask{Paths: fields}})
	return err
}

// refusedForm is the Do of the form that has just been refused, if any.
func refusedForm(v *visit) string {
	if v.page.Failed == nil {
		return ""
	}
	return v.page.Failed.Values.Get("do")
}
