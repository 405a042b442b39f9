package data

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// retentionInterval is about how late a Session's work may go.
const retentionInterval = 10 * time.Minute

// GetRetention implements retention.get.
func (s *Service) GetRetention(ctx context.Context, _ *v1.GetRetentionRequest) (*v1.GetRetentionResponse, error) {
	days, err := s.Store.GetRetention(ctx, access.From(ctx).Organization)
	return &v1.GetRetentionResponse{Retention: &v1.Retention{Days: days}}, err
}

// SetRetention implements retention.set.
func (s *Service) SetRetention(ctx context.Context, req *v1.SetRetentionRequest) (*v1.SetRetentionResponse, error) {
	organization, days := access.From(ctx).Organization, req.GetRetention().GetDays()
	res := &v1.SetRetentionResponse{Retention: &v1.Retention{Days: days}}
	if days == 0 {
		if req.GetDryRun() {
			return res, nil
		}
		return res, s.Store.DeleteRetention(ctx, organization)
	}
	due, err := s.Store.MeasureIdleSessions(ctx, organization, days)
	if res.Sessions, res.Bytes = due.Sessions, due.Bytes; err != nil || req.GetDryRun() {
		return res, err
	}
	if err := s.Store.SetRetention(ctx, organization, days); err != nil {
		return nil, err
	}
	select {
	case s.retentionSet <- struct{}{}:
	default:
	}
	return res, nil
}

func (s *Service) enforceRetention(ctx context.Context) {
	for {
		expired, err := s.expireSome(ctx)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("could not delete the work of idle Sessions", "error", err)
		}
		if expired {
			continue
		}
		select {
		case <-s.retentionSet:
		case <-time.After(retentionInterval):
		case <-ctx.Done():
			return
		}
	}
}

// expireSome reports whether it expired any Session. Each has a transaction of its own, so that
// its work is either whole or gone.
func (s *Service) expireSome(ctx context.Context) (expired bool, failure error) {
	due, failure := s.Store.ListExpiringSessions(ctx)
	for _, session := range due {
		err := s.Store.InTx(ctx, func(tx db.Tx) error { return expire(ctx, tx, session) })
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if expired = expired || err == nil; !db.Missing(err) {
			failure = errors.Join(failure, err)
		}
	}
	return expired, failure
}

// expire finds no row if another replica has the Session, or if it is no longer due.
func expire(ctx context.Context, tx db.Tx, session db.ListExpiringSessionsRow) error {
	// A follow-up takes the same lock, and the next statement sees any Run that one has queued.
	if _, err := tx.TryLockSession(ctx, session.OrganizationID, session.ID); err != nil {
		return err
	}
	days, err := tx.ExpireSession(ctx, session.OrganizationID, session.ID)
	if err != nil {
		return err
	}
	if err := tx.DeleteSessionWork(ctx, session.OrganizationID, session.ID); err != nil {
		return err
	}
	text := fmt.Sprintf("This Session's log, checkpoint, diffs and attachments were deleted on %s, at the end of the %d-day retention period.",
		time.Now().UTC().Format(time.DateOnly), days)
	return eventlog.Append(ctx, tx, session.OrganizationID, session.ID, &v1.Event{Kind: &v1.Event_Notice{Notice: &v1.Notice{Text: text, Warning: true}}})
}
