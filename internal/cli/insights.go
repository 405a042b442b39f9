package cli

import "github.com/spf13/cobra"

func (a *app) insights() *cobra.Command { return group("insights", "") }
