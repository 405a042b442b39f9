package cli

import "github.com/spf13/cobra"

func (a *app) webhook() *cobra.Command { return group("webhook", "") }
