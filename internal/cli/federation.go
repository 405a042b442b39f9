package cli

import "github.com/spf13/cobra"

func (a *app) federation() *cobra.Command {
	return group("federation", "Manage federation", a.version())
}
