package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/hosts"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) projectAllow() *cobra.Command {
	return &cobra.Command{
		Use:               "allow NAME HOST[:PORT]...",
		Short:             "Let a Project's sandboxes reach hosts",
		Long:              "Let a Project's sandboxes reach hosts, from its next Run. With no port it means 443 and 80.",
		Example:           "  devboxes project allow api packages.example.com\n  devboxes project allow api '*.example.com:5432'",
		ValidArgsFunction: a.firstArgument(projectNames),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := allowHosts(ctx, client, args[0], args[1:])
			if err != nil {
				return err
			}
			return a.confirm(response, "%s", allowedHosts(response.GetProject()))
		}),
	}
}

// allowHosts changes nothing if any is mistyped.
func allowHosts(ctx context.Context, client *api.Client, project string, addresses []string) (response *v1.AllowHostResponse, err error) {
	for i, address := range addresses {
		if _, err := hosts.Parse(address); err != nil && len(addresses) > 1 {
			return nil, fmt.Errorf("host %d of %d: %w", i+1, len(addresses), err)
		}
	}
	for _, address := range addresses {
		if response, err = client.Projects.AllowHost(ctx, &v1.AllowHostRequest{Name: project, Host: address}); err != nil {
			return nil, err
		}
	}
	return response, nil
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
