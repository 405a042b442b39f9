package cli

import (
	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/controlplane/people"
)

// signInFlags adds the flags of `server` that are about signing in, and returns their reader.
func (a *app) signInFlags(*cobra.Command) func() (people.Config, error) {
	return func() (people.Config, error) { return people.Config{}, nil }
}
