package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var forgeKinds = choices[v1.ForgeKind]{
	"github": v1.ForgeKind_FORGE_KIND_GITHUB,
	"gitea":  v1.ForgeKind_FORGE_KIND_GITEA,
	"git":    v1.ForgeKind_FORGE_KIND_GIT,
}

func (a *app) forge() *cobra.Command {
	return group("forge", "Manage tokens for the places that host your repositories", a.forgeAdd(), a.forgeList(), a.forgeDelete())
}

func (a *app) forgeAdd() *cobra.Command {
	forge := &v1.Forge{}
	cmd := &cobra.Command{
		Use:   "add github|gitea|git",
		Short: "Add or replace a forge, with its token on stdin",
		Long: `Add or replace a forge, with its token on stdin. Repositories under its URL use that token.
gitea is also for Forgejo. git is any other host: the branch is pushed, and no pull request opens.`,
		Example: `  gh auth token | devboxes forge add github
  devboxes forge add gitea --url https://git.example.com < token.txt`,
		Annotations: hint("the token goes on stdin, and the address in --url"),
		ValidArgs:   forgeKinds.words(),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			forge.Kind, err = forgeKinds.parse(args[0])
			if err == nil && forge.GetKind() != v1.ForgeKind_FORGE_KIND_GITHUB && forge.GetUrl() == "" {
				return errors.New("give the forge's address with --url")
			}
			return err
		},
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			token, err := a.readKey("the token")
			if err != nil {
				return err
			}
			if token == "" {
				return misuse("stdin is empty: pipe the token in, or paste it at the prompt")
			}
			response, err := client.Forges.AddForge(ctx, &v1.AddForgeRequest{Forge: forge, Token: token})
			if err != nil {
				return err
			}
			return a.confirm(response, "Saved the forge at %s.", response.GetForge().GetUrl())
		}),
	}
	cmd.Flags().StringVar(&forge.Url, "url", "", "the `URL` of its web pages (default for github: https://github.com)")
	cmd.Flags().StringVar(&forge.Username, "username", "", "the user `NAME` that git sends with the token")
	return cmd
}

func (a *app) forgeList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List forges",
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			response, err := client.Forges.ListForges(ctx, &v1.ListForgesRequest{})
			if err != nil {
				return err
			}
			table := screen.NewTable("URL", "KIND", "USERNAME")
			for _, f := range response.GetForges() {
				table.Add(f.GetUrl(), human.Word(f.GetKind()), orDefault(f.GetUsername()))
			}
			return a.reportList(response, table, len(response.GetForges()), "No forges yet. Add one with `devboxes forge add`.")
		}),
	}
}

func (a *app) forgeDelete() *cobra.Command {
	return &cobra.Command{
		Use:   "delete URL",
		Short: "Delete a forge and its token",
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := client.Forges.DeleteForge(ctx, &v1.DeleteForgeRequest{Url: args[0]})
			if err != nil {
				return err
			}
			return a.confirm(response, "Deleted the forge at %s.", args[0])
		}),
	}
}
