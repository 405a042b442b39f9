package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) trust() *cobra.Command { return group("trust", "") }

func (a *app) offerTrust(context.Context, *api.Client, *v1.Project) {}
