package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/controlplane/mcp"
	"github.com/devboxes/devboxes/internal/cli/api"
)

func (a *app) mcp() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Let another agent delegate tasks, as an MCP server on stdin and stdout",
		Long: "Let another agent delegate tasks, as an MCP server on stdin and stdout.\n" +
			"It acts with your sign-in, or with DEVBOXES_URL and DEVBOXES_TOKEN, and offers the tools that those allow.",
		Example: "  claude mcp add devboxes -- devboxes mcp\n  codex mcp add devboxes -- devboxes mcp",
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			if _, typing := a.terminal(); typing {
				a.log.Printf("This is for an agent to start, and waits for one on stdin; `devboxes mcp --help` shows how. Ctrl-D ends it.\n")
			}
			return mcp.Serve(ctx, mcp.Upstream{Client: anyOperation(client), Explain: client.Explain}, a.Stdin, a.Stdout)
		}),
	}
}
