package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) project() *cobra.Command {
	return group("project", "Manage Projects: repositories, and the settings for working on them",
		a.projectCreate(), a.projectUpdate(), a.projectList(), a.projectShow(), a.projectAllow(), a.projectDisallow(), a.projectDelete())
}

func (a *app) projectCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "create NAME",
		Short:       "Create a Project",
		Example:     `  devboxes project create api --repo https://github.com/acme/api --test "go test ./..."`,
		Annotations: hint("give each repository its own --repo, and put commands in quotes"),
	}
	flags := a.projectFlags(cmd)
	requireFlags(cmd, "repo")
	cmd.RunE = a.remote(func(ctx context.Context, client *api.Client, args []string) error {
		project, err := flags.project(args[0], nil)
		if err != nil {
			return err
		}
		response, err := client.Projects.CreateProject(ctx, &v1.CreateProjectRequest{Project: project})
		if err != nil {
			return err
		}
		name := response.GetProject().GetName()
		return a.confirm(response, "Created Project %s.%s\nGive it a task:\n  %s", name, repositoryLines(response.GetProject()),
			screen.Accent.Of(`devboxes create "TASK" --project `+name))
	})
	return cmd
}

func (a *app) projectUpdate() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "update NAME",
		Short:             "Change a Project's settings",
		Long:              `Change the settings that you name. "" or 0 restores a default, and --repo replaces the whole list.`,
		ValidArgsFunction: a.firstArgument(projectNames),
	}
	flags := a.projectFlags(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(flags.changed()) == 0 {
			return misuse("give a setting to change, such as --test or --model")
		}
		return nil
	}
	cmd.RunE = a.remote(func(ctx context.Context, client *api.Client, args []string) error {
		var before *v1.GetProjectResponse
		if flags.changesRepositories() {
			var err error
			if before, err = client.Projects.GetProject(ctx, &v1.GetProjectRequest{Name: args[0]}); err != nil {
				return err
			}
		}
		project, err := flags.project(args[0], before.GetProject().GetRepositories())
		if err != nil {
			return err
		}
		response, err := client.Projects.UpdateProject(ctx, &v1.UpdateProjectRequest{
			Project: project, UpdateMask: &fieldmaskpb.FieldMask{Paths: flags.changed()},
		})
		if err != nil {
			return err
		}
		return a.confirm(response, "Updated Project %s.%s", response.GetProject().GetName(), repositoryLines(response.GetProject()))
	})
	return cmd
}

func (a *app) projectList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List Projects",
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			response, err := client.Projects.ListProjects(ctx, &v1.ListProjectsRequest{})
			if err != nil {
				return err
			}
			table := screen.NewTable("NAME", "BLUEPRINT", "MODEL", "REPOSITORIES")
			for _, p := range response.GetProjects() {
				table.Add(p.GetName(), orDefault(p.GetBlueprint()), orDefault(p.GetModel()), repositorySummary(p))
			}
			return a.reportList(response, table, len(response.GetProjects()), "No Projects yet. Add one with `devboxes project create NAME --repo URL`.")
		}),
	}
}

func (a *app) projectShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a Project's settings",
		ValidArgsFunction: a.firstArgument(projectNames),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := client.Projects.GetProject(ctx, &v1.GetProjectRequest{Name: args[0]})
			if err != nil {
				return err
			}
			return a.report(response, func() { a.out.Table(projectFields(response.GetProject())) })
		}),
	}
}

func (a *app) projectDelete() *cobra.Command {
	request := &v1.DeleteProjectRequest{}
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a Project, with its secrets",
		ValidArgsFunction: a.firstArgument(projectNames),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			request.Name = args[0]
			response, err := client.Projects.DeleteProject(ctx, request)
			if err != nil {
				return err
			}
			return a.confirm(response, "Deleted Project %s.", args[0])
		}),
	}
	cmd.Flags().BoolVar(&request.WithSessions, "with-sessions", false, "also delete its Sessions, with their logs and unpublished work")
	return cmd
}

// repositoryLines shows how each --repo was understood: a page's address, for one, names no branch.
func repositoryLines(p *v1.Project) string {
	var lines strings.Builder
	for _, repository := range p.GetRepositories() {
		fmt.Fprintf(&lines, "\n  %s, from %s", repository.GetUrl(), cmp.Or(repository.GetBaseBranch(), "its default branch"))
	}
	return lines.String()
}

func projectFields(p *v1.Project) *screen.Table {
	table := screen.NewTable()
	table.Field("Project", p.GetName())
	for _, repository := range p.GetRepositories() {
		table.Field("Repository", human.Join(repository.GetUrl(), repository.GetBaseBranch()))
	}
	workspace, budget := p.GetWorkspace(), p.GetBudget()
	table.Field("Blueprint", orDefault(p.GetBlueprint()))
	table.Field("Model", orDefault(p.GetModel()))
	table.Field("Fast model", p.GetFastModel())
	table.Field("Runner", cmp.Or(p.GetRunner(), "any"))
	table.Field("Image", orDefault(workspace.GetImage()))
	table.Field("Test", cmp.Or(workspace.GetTestCommand(), "none"))
	for _, host := range workspace.GetAllowedHosts() {
		table.Field("Allowed", host)
	}
	for _, url := range workspace.GetReadableRepositories() {
		table.Field("Readable", url)
	}
	limit := func(label string, value int64, text string) {
		if value != 0 {
			table.Field(label, text)
		}
	}
	limit("Memory", workspace.GetMemoryBytes(), units.BytesSize(float64(workspace.GetMemoryBytes())))
	if cpus := workspace.GetCpus(); cpus != 0 {
		table.Field("CPUs", strconv.FormatFloat(cpus, 'f', -1, 64))
	}
	limit("Processes", int64(workspace.GetProcesses()), fmt.Sprint(workspace.GetProcesses()))
	limit("Max turns", int64(budget.GetTurns()), fmt.Sprint(budget.GetTurns()))
	limit("Max tokens", budget.GetTokens(), human.Count(budget.GetTokens()))
	limit("Max cost", budget.GetCostMicros(), human.Dollars(budget.GetCostMicros()))
	limit("Max time", int64(budget.GetTime().AsDuration()), human.Duration(budget.GetTime().AsDuration()))
	return table
}

func repositorySummary(p *v1.Project) string {
	switch repositories := p.GetRepositories(); len(repositories) {
	case 0:
		return "none"
	case 1:
		return repositories[0].GetUrl()
	default:
		return fmt.Sprintf("%s and %d more", repositories[0].GetUrl(), len(repositories)-1)
	}
}

func orDefault(setting string) string { return cmp.Or(setting, "default") }
