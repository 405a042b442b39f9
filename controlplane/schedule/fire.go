package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// fireDue fires each schedule whose time has come. One transaction moves its time on and queues its
// start, so no replica fires it again and no crash loses it.
func (s *Service) fireDue(ctx context.Context) error {
	for {
		err := s.Store.InTx(ctx, func(tx db.Tx) error {
			due, err := tx.LockDueSchedule(ctx)
			if err != nil {
				return err
			}
			return fire(ctx, tx, due.Schedule, due.Now)
		})
		if db.Missing(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func fire(ctx context.Context, tx db.Tx, row db.Schedule, now time.Time) error {
	c, err := newClock(row.Cron, row.TimeZone)
	if err != nil {
		// Its zone is unknown to this replica. Left due, it would stand before every other schedule.
		row.DueAt = nil
		reason, _ := refuse.Reason(err)
		return record(ctx, tx, row, db.FiringOutcomeFailed, reason)
	}
	row.DueAt = new(c.next(now)) // and not after its last time: those that were missed count as one
	_, err = begin(ctx, tx, row)
	if reason, busy := refuse.Reason(err); busy {
		return record(ctx, tx, row, db.FiringOutcomeSkipped, reason)
	}
	return err
}

// begin queues a locked schedule's next start, or refuses to pile it on the last. If a start is
// under way, it is that one again.
func begin(ctx context.Context, tx db.Tx, row db.Schedule) (start, error) {
	if row.Outcome != db.FiringOutcomeStarting {
		if busy, err := tx.IsSessionBusy(ctx, row.OrganizationID, row.LastSession); err != nil {
			return start{}, err
		} else if busy {
			return start{}, refuse.NotReady("%s has a Run that has not ended; wait for it, or stop it with `devboxes cancel %[1]s`", row.LastSession)
		}
		row.Starts++
	}
	if err := record(ctx, tx, row, db.FiringOutcomeStarting, ""); err != nil {
		return start{}, err
	}
	next := start{Organization: row.OrganizationID, Schedule: row.ID, Number: row.Starts}
	return next, jobs.Insert(ctx, tx, next)
}

func record(ctx context.Context, tx db.Tx, row db.Schedule, outcome db.FiringOutcome, reason string) error {
	return tx.FireSchedule(ctx, db.FireScheduleParams{
		OrganizationID: row.OrganizationID, ID: row.ID, DueAt: row.DueAt, Starts: row.Starts, Outcome: outcome, Reason: reason,
	})
}

// RunSchedule implements schedule.run.
func (s *Service) RunSchedule(ctx context.Context, req *v1.RunScheduleRequest) (*v1.RunScheduleResponse, error) {
	var next start
	err := s.locked(ctx, req.GetName(), func(tx db.Tx, row db.Schedule, _ time.Time) (err error) {
		next, err = begin(ctx, tx, row)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The caller need not wait for the job, which does the same.
	if err := s.start(ctx, next, false); err != nil {
		return nil, fmt.Errorf("start a schedule's Session: %w", err)
	}
	view, err := s.view(ctx, req.GetName())
	if firing := view.GetLastFiring(); firing.GetOutcome() == v1.FiringOutcome_FIRING_OUTCOME_FAILED {
		return nil, refuse.NotReady("%s", firing.GetReason())
	}
	return &v1.RunScheduleResponse{Schedule: view}, err
}
