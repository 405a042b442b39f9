package controlplane

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/dispatch"
	"github.com/devboxes/devboxes/controlplane/insights"
	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/controlplane/provider"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/relay"
	"github.com/devboxes/devboxes/controlplane/review"
	"github.com/devboxes/devboxes/controlplane/secret"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/controlplane/workspaces"
	"github.com/devboxes/devboxes/db"
)

const (
	jobWorkers, traceWorkers = 50, 10
	// maxPoll is the most that a lost notification delays anything. It also keeps proxies from
	// closing a quiet stream.
	maxPoll = 15 * time.Second
)

// services is every capability of a replica, wired to those that it uses.
type services struct {
	guard *access.Guard
	hub   *wake.Hub
	jobs  *river.Client[pgx.Tx]

	organizations *access.Organizations
	projects      *project.Service
	workspaces    *workspaces.Service
	blueprints    *blueprints.Service
	providers     *provider.Service
	secrets       *secret.Service
	forges        *publish.Forges
	sessions      *session.Service
	reviews       *review.Service
	insights      *insights.Service
	runners       *dispatch.Runners
	dispatch      *dispatch.Service
}

func assemble(ctx context.Context, store *db.Store, config Config) (*services, error) {
	key, log := config.Key, config.Logger
	hub := wake.NewHub(min(config.Lease/4, maxPoll))
	signer, err := access.NewSigner(ctx, store, key)
	if err != nil {
		return nil, err
	}
	s := &services{
		guard:         &access.Guard{Store: store, Signer: signer, Log: log},
		hub:           hub,
		organizations: &access.Organizations{Store: store, Signer: signer},
		projects:      &project.Service{Store: store},
		blueprints:    &blueprints.Service{Store: store},
		providers:     &provider.Service{Store: store, Key: key},
		secrets:       &secret.Service{Store: store, Key: key},
		forges:        &publish.Forges{Store: store, Key: key, HTTP: config.Egress.HTTPClient(), Relay: &relay.Relay{Store: store, Key: key, Hub: hub, Log: log}},
		runners:       &dispatch.Runners{Store: store, Signer: signer},
	}
	checkpoints := session.Checkpoints{Key: key}
	publisher := &publish.Publisher{Store: store, Hub: s.hub, Log: log, Forges: s.forges}
	s.sessions = &session.Service{Store: store, Hub: s.hub, Providers: s.providers, Secrets: s.secrets, Publisher: publisher, Checkpoints: checkpoints}
	s.workspaces = &workspaces.Service{Store: store, Projects: s.projects, Sessions: s.sessions, Forges: s.forges}
	s.reviews = &review.Service{Store: store, Key: key, Hub: s.hub, Log: log, Sessions: s.sessions, Forges: s.forges, Publisher: publisher, Poll: config.Poll}
	s.insights = &insights.Service{Store: store, Key: key, Log: log, HTTP: s.forges.HTTP}
	s.dispatch = &dispatch.Service{
		Store: store, Hub: s.hub, Log: log, Lease: config.Lease,
		Sessions: s.sessions, Checkpoints: checkpoints, Secrets: s.secrets, Forges: s.forges, Publisher: publisher, Reviews: s.reviews,
	}

	workers := river.NewWorkers()
	publisher.Register(workers)
	s.reviews.Register(workers)
	s.insights.Register(workers)
	jobs.OnRunEnded(workers, store, s.reviews.RunEnded, s.insights.RunEnded)
	s.jobs, err = river.NewClient(riverpgxv5.New(store.Pool), &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobWorkers}, insights.Queue: {MaxWorkers: traceWorkers}},
		Logger:  slog.New(warnings{log.Handler()}),
		// A job times out after a minute, so one that is older belonged to a replica that died.
		RescueStuckJobsAfter: 90 * time.Second,
		SoftStopTimeout:      stopGrace,
	})
	publisher.Jobs = s.jobs
	return s, err
}

// warnings hides River's routine reports.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
