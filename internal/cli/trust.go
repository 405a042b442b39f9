package cli

import "github.com/spf13/cobra"

func (a *app) trust() *cobra.Command { return group("trust", "") }
