package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) projectAllow() *cobra.Command {
	return &cobra.Command{
		Use:               "allow NAME HOST[:PORT]",
		Short:             "Let a Project's sandboxes reach a host",
		Long:              "Let a Project's sandboxes reach a host, from its next Run. With no port it means 443 and 80.",
		Example:           "  devboxes project allow api packages.example.com\n  devboxes project allow api '*.example.com:5432'",
		ValidArgsFunction: a.firstArgument(projectNames),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := client.Projects.AllowHost(ctx, &v1.AllowHostRequest{Name: args[0], Host: args[1]})
			if err != nil {
				return err
			}
			return a.confirm(response, "%s", allowedHosts(response.GetProject()))
		}),
	}
}

func (a *app) projectDisallow() *cobra.Command {
	return &cobra.Command{
		Use:               "disallow NAME HOST[:PORT]",
		Short:             "Take a host off a Project's list",
		ValidArgsFunction: a.firstArgument(projectNames),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := client.Projects.DisallowHost(ctx, &v1.DisallowHostRequest{Name: args[0], Host: args[1]})
			if err != nil {
				return err
			}
			return a.confirm(response, "%s", allowedHosts(response.GetProject()))
		}),
	}
}

func allowedHosts(p *v1.Project) string {
	return "From its next Run, " + p.GetName() + " allows " + cmp.Or(strings.Join(p.GetWorkspace().GetAllowedHosts(), ", "), "no host") + "."
}
