package cli

import "github.com/spf13/cobra"

func (a *app) callAPI() *cobra.Command { return group("api", "Manage api", a.version()) }
