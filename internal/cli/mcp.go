package cli

import "github.com/spf13/cobra"

func (a *app) mcp() *cobra.Command { return group("mcp", "Manage mcp", a.version()) }
