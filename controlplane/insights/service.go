// Package insights measures how an Organization's work turns out, and exports traces of it.
package insights

import (
	"log/slog"
	"net/http"

	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
)

// Service serves InsightsService.
type Service struct {
	Store *db.Store
	Key   seal.Key
	Log   *slog.Logger
	// HTTP reaches only what the control plane's configuration allows.
	HTTP *http.Client
}
