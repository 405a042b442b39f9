package cli

import "github.com/spf13/cobra"

func (a *app) schedule() *cobra.Command { return group("schedule", "Manage schedule", a.version()) }
