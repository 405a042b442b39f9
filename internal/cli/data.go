package cli

import "github.com/spf13/cobra"

func (a *app) erase() *cobra.Command { return group("erase", "Manage erase", a.version()) }

func (a *app) retention() *cobra.Command { return group("retention", "Manage retention", a.version()) }

func (a *app) organizationExport() *cobra.Command {
	return group("export", "Manage export", a.version())
}

func (a *app) organizationDelete() *cobra.Command {
	return group("delete", "Manage delete", a.version())
}

func (a *app) rotateKey(_ *database) *cobra.Command {
	return group("rotate-key", "Manage rotate-key", a.version())
}
