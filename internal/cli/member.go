package cli

import "github.com/spf13/cobra"

func (a *app) member() *cobra.Command { return group("member", "Manage member", a.version()) }

func (a *app) audit() *cobra.Command { return group("audit", "Manage audit", a.version()) }

func (a *app) token() *cobra.Command { return group("token", "Manage token", a.version()) }

func (a *app) serviceAccount() *cobra.Command {
	return group("service-account", "Manage service-account", a.version())
}

func (a *app) organizationTransfer() *cobra.Command {
	return group("transfer", "Manage transfer", a.version())
}

func (a *app) organizationLeave() *cobra.Command { return group("leave", "Manage leave", a.version()) }
