// Package mcp offers the operations to other agents, as a Model Context Protocol server.
package mcp

import (
	"log/slog"
	"net/http"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
)

// Mount serves MCP over streamable HTTP.
func Mount(_ *http.ServeMux, _ *pipe.Pipe, _ *slog.Logger) {}
