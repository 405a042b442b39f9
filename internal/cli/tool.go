package cli

import "github.com/spf13/cobra"

func (a *app) tool() *cobra.Command { return group("tool", "Manage tool", a.version()) }
