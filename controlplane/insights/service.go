// Package insights measures how an Organization's work turns out, and exports traces of it.
package insights

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves InsightsService.
type Service struct {
	api.UnimplementedInsightsServiceHandler
	Store *db.Store
	Key   seal.Key
	Log   *slog.Logger
	// HTTP reaches only what the control plane's configuration allows.
	HTTP *http.Client
}

func (s *Service) Register(*river.Workers)                              {}
func (s *Service) RunEnded(context.Context, db.Tx, jobs.RunEnded) error { return nil }
