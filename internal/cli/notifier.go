package cli

import "github.com/spf13/cobra"

func (a *app) notifier() *cobra.Command { return group("notifier", "Manage notifier", a.version()) }
