package dispatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxLostLeases ends a Run that may itself be what kills its Runners or their sandboxes.
	maxLostLeases = 5
	// maxAttempts ends a Run that its Runners only ever hand back. One that ends in a pause is not counted.
	maxAttempts = 25

	maxPauseID, maxPauseText = 100, 10_000
)

var endings = map[v1.RunState]db.RunState{
	v1.RunState_RUN_STATE_QUEUED:    db.RunStateQueued,
	v1.RunState_RUN_STATE_SUCCEEDED: db.RunStateSucceeded,
	v1.RunState_RUN_STATE_FAILED:    db.RunStateFailed,
	v1.RunState_RUN_STATE_CANCELLED: db.RunStateCancelled,
}

// Renew implements dispatch.renew.
func (s *Service) Renew(ctx context.Context, req *runnerv1.RenewRequest) (*runnerv1.RenewResponse, error) {
	caller := access.From(ctx)
	cancelled, err := s.Store.RenewLease(ctx, db.RenewLeaseParams{
		OrganizationID: caller.Organization, RunnerID: caller.Runner, Lease: s.Lease,
		ID: uuid.MustParse(req.GetLease().GetRunId()), Attempt: req.GetLease().GetAttempt(),
	})
	if db.Missing(err) {
		return nil, leaseLost()
	}
	return &runnerv1.RenewResponse{Cancelled: cancelled}, err
}

// Finish implements dispatch.finish.
func (s *Service) Finish(ctx context.Context, req *runnerv1.FinishRequest) (*runnerv1.FinishResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error {
		state, reason := endings[req.GetState()], storable(req.GetReason())
		if req.GetState() == v1.RunState_RUN_STATE_PAUSED {
			return pause(ctx, tx, run, reason, req.GetPause())
		}
		if state == db.RunStateQueued && req.GetFault() {
			if lost, err := tx.CountFault(ctx, run.OrganizationID, run.ID); err != nil {
				return err
			} else if lost >= maxLostLeases {
				state, reason = db.RunStateFailed, fmt.Sprintf(
					"this Run was lost %d times, the last because %s; check the Runner's host, then send a follow-up to go on", lost, reason)
			}
		}
		if attempts := run.Attempt - run.Pauses; state == db.RunStateQueued && attempts >= maxAttempts {
			state, reason = db.RunStateFailed, fmt.Sprintf(
				"Runners gave this Run up %d times; check that they are not being restarted, then send a follow-up to go on", attempts)
		}
		if state != db.RunStateQueued {
			if err := session.KeepResults(ctx, tx, run, req.GetAnswer(), req.GetResults()); err != nil {
				return err
			}
		}
		return session.Move(ctx, tx, run, state, reason)
	})
	return &runnerv1.FinishResponse{}, err
}

func pause(ctx context.Context, tx db.Tx, run db.Run, reason string, asked *v1.Pause) error {
	id, kind, text := asked.GetId(), asked.GetKind(), storable(asked.GetText())
	switch _, known := v1.PauseKind_name[int32(kind)]; {
	case id == "" || id != storable(id) || !known || kind == v1.PauseKind_PAUSE_KIND_UNSPECIFIED || strings.TrimSpace(text) == "":
		return refuse.Invalid("a Run that pauses needs a Pause with an id, a known kind and a text")
	case utf8.RuneCountInString(id) > maxPauseID || utf8.RuneCountInString(text) > maxPauseText:
		return refuse.TooMuch("a Pause's id can be at most %d characters, and its text %d", maxPauseID, maxPauseText)
	}
	return session.Pause(ctx, tx, run, reason, &v1.Pause{Id: id, Kind: kind, Text: text})
}

// Reap takes back the Runs of silent and deleted Runners, and cancels those that are paused in a
// Session that has ended, until ctx ends. Every replica runs it.
func (s *Service) Reap(ctx context.Context) {
	ticker := time.NewTicker(s.Lease / 12)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		runs, err := s.Store.ListAbandonedRuns(ctx)
		for _, run := range runs {
			err = errors.Join(err, s.Store.InTx(ctx, func(tx db.Tx) error { return takeBack(ctx, tx, run) }))
		}
		if err = errors.Join(err, s.Sessions.CancelStranded(ctx)); err != nil && ctx.Err() == nil {
			s.Log.Error("could not take back abandoned Runs", "error", err)
		}
	}
}

// takeBack does nothing if the Run was renewed, finished or taken back since it was listed.
func takeBack(ctx context.Context, tx db.Tx, listed db.Run) error {
	run, err := tx.LockHeldRun(ctx, db.LockHeldRunParams{
		OrganizationID: listed.OrganizationID, RunnerID: listed.RunnerID, ID: listed.ID, Attempt: listed.Attempt,
	})
	var lost db.CountLostLeaseRow
	if err == nil {
		lost, err = tx.CountLostLease(ctx, run.OrganizationID, run.ID)
	}
	switch {
	case db.Missing(err):
		return nil
	case err != nil:
		return err
	case lost.LostLeases >= maxLostLeases:
		return session.Move(ctx, tx, run, db.RunStateFailed, fmt.Sprintf(
			"Runners went silent %d times during this Run, the last being %q; check that its host has the memory and disk, then send a follow-up to go on",
			lost.LostLeases, lost.Runner))
	}
	return session.Move(ctx, tx, run, db.RunStateQueued, fmt.Sprintf("the Runner %q went silent; the Run goes on from its last checkpoint", lost.Runner))
}
