package cli

import "github.com/spf13/cobra"

func (a *app) tracing() *cobra.Command { return group("tracing", "") }
