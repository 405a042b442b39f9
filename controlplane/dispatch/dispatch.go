// Package dispatch is the control plane's side of the runner protocol: it hands out Runs under
// leases, accepts only the writes of a lease's holder, and takes back what a Runner abandons.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/secret"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/controlplane/wake"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// Service serves DispatchService.
type Service struct {
	Store     *db.Store
	Hub       *wake.Hub
	Sessions  *session.Service
	Secrets   *secret.Service
	Publisher *publish.Publisher
	Log       *slog.Logger
	// Lease is how long a Run stays with a Runner that has gone silent.
	Lease time.Duration
}

func leaseLost() error {
	return connect.NewError(connect.CodeAborted, errors.New("this Runner does not hold that lease"))
}

// fenced runs do in a transaction, with the Run and its Session locked, if the caller holds the lease.
func (s *Service) fenced(ctx context.Context, lease *runnerv1.Lease, do func(db.Tx, db.Run) error) (run db.Run, err error) {
	caller := access.From(ctx)
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		run, err = tx.LockHeldRun(ctx, db.LockHeldRunParams{
			OrganizationID: caller.Organization, RunnerID: caller.Runner, ID: uuid.MustParse(lease.GetRunId()), Attempt: lease.GetAttempt(),
		})
		if db.Missing(err) {
			return leaseLost()
		} else if err != nil {
			return err
		}
		return do(tx, run)
	})
	return run, err
}
