// Package controlplane assembles the capabilities in its folders into one stateless server.
// Any number of replicas may share a database.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/dispatch"
	"github.com/devboxes/devboxes/controlplane/provider"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/secret"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/controlplane/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/seal"
)

const (
	// defaultLease outlasts a restart of the control plane, so that a deploy orphans no Run.
	defaultLease = time.Minute
	// stopGrace is how long calls and jobs in progress get to finish.
	stopGrace = 10 * time.Second
)

// Founding is a new Organization and its first owner.
type Founding = access.Founding

// ErrExists means that an Organization already has that name.
var ErrExists = access.ErrExists

// Config is the operator's settings.
type Config struct {
	DatabaseURL string
	Key         seal.Key
	// Egress limits the forges that the control plane calls.
	Egress egress.Policy
	// Lease is how long a Run stays with a silent Runner. Default: a minute.
	Lease time.Duration
	// Logger defaults to slog's.
	Logger *slog.Logger
	// Ready, if set, must also hold for /readyz to answer 200.
	Ready func() bool
}

// Server is one replica of the control plane.
type Server struct {
	config        Config
	store         *db.Store
	hub           *wake.Hub
	jobs          *river.Client[pgx.Tx]
	organizations *access.Organizations
	dispatch      *dispatch.Service
	tunnels       sync.WaitGroup
}

// Open connects to Postgres, migrates it and checks the key against it.
func Open(ctx context.Context, config Config) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	store, err := db.Open(ctx, config.DatabaseURL)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, store: store, hub: wake.NewHub()}
	if err := s.assemble(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) assemble(ctx context.Context) error {
	store, key, log := s.store, s.config.Key, s.config.Logger
	signer, err := access.NewSigner(ctx, store, key)
	if err != nil {
		return err
	}
	s.organizations = &access.Organizations{Store: store, Signer: signer}
	publisher := &publish.Publisher{
		Store: store, Hub: s.hub, Log: log,
		Forges: &publish.Forges{Store: store, Key: key, HTTP: s.config.Egress.HTTPClient()},
	}
	s.dispatch = &dispatch.Service{
		Store: store, Hub: s.hub, Log: log, Publisher: publisher, Lease: cmp.Or(s.config.Lease, defaultLease),
		Secrets: &secret.Service{Store: store, Key: key},
		Sessions: &session.Service{
			Store: store, Hub: s.hub, Publisher: publisher,
			Providers: &provider.Service{Store: store, Key: key}, Checkpoints: session.Checkpoints{Key: key},
		},
	}

	workers := river.NewWorkers()
	publisher.Register(workers)
	s.jobs, err = river.NewClient(riverpgxv5.New(store.Pool), &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 50}},
		Logger:  slog.New(warnings{log.Handler()}),
		// A job times out after a minute, so one that is older belonged to a replica that died.
		RescueStuckJobsAfter: 90 * time.Second,
		SoftStopTimeout:      stopGrace,
	})
	publisher.Jobs = s.jobs
	return err
}

// Serve answers on the listener and works jobs until ctx ends, then lets what is in progress finish.
// Call it once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := s.jobs.Start(ctx); err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	server := &http.Server{
		Handler:           s.routes(ctx),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}

	var loops sync.WaitGroup
	loops.Go(func() { s.hub.Run(ctx, s.store, s.config.Logger) })
	loops.Go(func() { s.dispatch.Reap(ctx) })
	loops.Go(func() { <-s.jobs.Stopped() })
	loops.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // a stalled reader must not hold up the stop
		}
		s.tunnels.Wait()
	})
	err := server.Serve(listener)
	cancel()
	loops.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Close releases the database, once Serve has returned.
func (s *Server) Close() { s.store.Pool.Close() }

// CreateOrganization makes an Organization and returns its owner's token.
func (s *Server) CreateOrganization(ctx context.Context, f Founding) (string, error) {
	return s.organizations.Create(ctx, f)
}

// OwnerToken returns a new token for an Organization's first owner.
func (s *Server) OwnerToken(ctx context.Context, organization string) (string, error) {
	return s.organizations.OwnerToken(ctx, organization)
}

// warnings hides River's routine reports.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
