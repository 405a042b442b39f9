package cli

import "github.com/spf13/cobra"

func (a *app) login() *cobra.Command { return group("login", "Manage login", a.version()) }

func (a *app) logout() *cobra.Command { return group("logout", "Manage logout", a.version()) }

func (a *app) organizationList() *cobra.Command { return group("list", "Manage list", a.version()) }

func (a *app) organizationSwitch() *cobra.Command {
	return group("switch", "Manage switch", a.version())
}

func (a *app) organizationCreate() *cobra.Command {
	return group("create", "Manage create", a.version())
}

func (a *app) invitation() *cobra.Command {
	return group("invitation", "Manage invitation", a.version())
}

func (a *app) sso() *cobra.Command { return group("sso", "Manage sso", a.version()) }

func (a *app) signInLink(_ *database) *cobra.Command {
	return group("sign-in-link", "Manage sign-in-link", a.version())
}
