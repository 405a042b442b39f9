package cli

import "github.com/spf13/cobra"

func (a *app) githubApp() *cobra.Command { return group("app", "Manage app", a.version()) }

func (a *app) serverApp(_ *database) *cobra.Command {
	return group("github-app", "Manage github-app", a.version())
}
