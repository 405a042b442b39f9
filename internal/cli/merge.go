package cli

import "github.com/spf13/cobra"

func (a *app) merge() *cobra.Command { return group("merge", "") }
