// Package review looks after open pull requests: it posts Reviews, reads feedback, and merges.
package review

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// WebhookPath is followed by a webhook's id.
const WebhookPath = "/webhooks/"

// Service serves ReviewService.
type Service struct {
	api.UnimplementedReviewServiceHandler
	Store     *db.Store
	Key       seal.Key
	Hub       *wake.Hub
	Log       *slog.Logger
	Sessions  *session.Service
	Forges    *publish.Forges
	Publisher *publish.Publisher
	Poll      time.Duration
}

func (s *Service) Register(*river.Workers)                              {}
func (s *Service) RunEnded(context.Context, db.Tx, jobs.RunEnded) error { return nil }
func (s *Service) Watch(context.Context)                                {}
func (s *Service) Webhook(w http.ResponseWriter, r *http.Request)       { http.NotFound(w, r) }
