package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// completionTimeout keeps a lost control plane from freezing the shell.
	completionTimeout = 2 * time.Second
	completedSessions = 200
)

// A lister offers names with their descriptions. A failure offers none: Tab is no place for errors.
type lister func(ctx context.Context, client *api.Client, offer func(name, description string))

func (a *app) completion(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		client, err := a.connect()
		if err != nil {
			return nil, directive
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var offers []cobra.Completion
		list(ctx, client, func(name, description string) {
			// Shells drop an offer that does not start exactly as typed, and names ignore case.
			if name = screen.Line(name); len(name) >= len(typed) && strings.EqualFold(name[:len(typed)], typed) {
				offers = append(offers, cobra.CompletionWithDesc(typed+name[len(typed):], screen.Line(description)))
			}
		})
		return offers, directive
	}
}

// firstArgument completes a command's first argument, and no other.
func (a *app) firstArgument(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completion(list)(cmd, args, typed)
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// completeFiles leaves the completing to the shell.
var completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

func (a *app) projectFlag(cmd *cobra.Command, target *string, help string) {
	cmd.Flags().StringVarP(target, "project", "p", "", help)
	completeFlag(cmd, "project", a.completion(projectNames))
}

func sessionKeys(ctx context.Context, client *api.Client, offer func(string, string)) {
	response, _ := client.Sessions.ListSessions(ctx, &v1.ListSessionsRequest{PageSize: completedSessions})
	for _, session := range response.GetSessions() {
		offer(session.GetKey(), session.GetTitle())
	}
}

func projectNames(ctx context.Context, client *api.Client, offer func(string, string)) {
	response, _ := client.Projects.ListProjects(ctx, &v1.ListProjectsRequest{})
	for _, project := range response.GetProjects() {
		offer(project.GetName(), repositorySummary(project))
	}
}

func blueprintNames(ctx context.Context, client *api.Client, offer func(string, string)) {
	response, _ := client.Blueprints.ListBlueprints(ctx, &v1.ListBlueprintsRequest{})
	for _, blueprint := range response.GetBlueprints() {
		offer(blueprint.GetName(), blueprint.GetDescription())
	}
}

func providerNames(ctx context.Context, client *api.Client, offer func(string, string)) {
	response, _ := client.Providers.ListProviders(ctx, &v1.ListProvidersRequest{})
	for _, provider := range response.GetProviders() {
		offer(provider.GetName(), provider.GetUrl())
	}
}

func runnerNames(ctx context.Context, client *api.Client, offer func(string, string)) {
	response, _ := client.Runners.ListRunners(ctx, &v1.ListRunnersRequest{})
	for _, runner := range response.GetRunners() {
		offer(runner.GetName(), runnerState(runner).Text)
	}
}
