package session

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// GetSession implements session.get.
func (s *Service) GetSession(ctx context.Context, req *v1.GetSessionRequest) (*v1.GetSessionResponse, error) {
	session, err := s.Find(ctx, req.GetKey())
	if err != nil {
		return nil, err
	}
	changes := s.Hub.Subscribe(wake.Session(session.ID))
	defer changes.Close()
	for deadline := time.Now().Add(req.GetWait().AsDuration()); time.Now().Before(deadline); {
		if busy, err := s.busy(ctx, session); err != nil {
			return nil, err
		} else if !busy {
			break
		}
		if err := changes.WaitAtMost(ctx, time.Until(deadline)); err != nil {
			return nil, err
		}
	}
	view, err := s.view(ctx, session)
	return &v1.GetSessionResponse{Session: view}, err
}

// GetDiff implements session.diff.
func (s *Service) GetDiff(ctx context.Context, req *v1.GetDiffRequest) (*v1.GetDiffResponse, error) {
	session, err := s.Find(ctx, req.GetKey())
	if err != nil {
		return nil, err
	}
	return s.Checkpoints.diffs(ctx, s.Store.Queries, session)
}

// StreamEvents implements session.logs. It holds no connection to Postgres while it writes, so a
// stalled reader slows nobody else.
func (s *Service) StreamEvents(ctx context.Context, req *v1.StreamEventsRequest, stream *connect.ServerStream[v1.StreamEventsResponse]) error {
	session, err := s.Find(ctx, req.GetKey())
	if err != nil {
		return err
	}
	growth := s.Hub.Subscribe(wake.Log(session.ID))
	defer growth.Close()
	for after := req.GetAfter(); ; {
		// Asked before reading: a Run's last event commits with its end, so the read will have it.
		busy, err := s.busy(ctx, session)
		if err != nil {
			return err
		}
		if after, err = s.sendLog(ctx, session, after, stream); err != nil || !busy || !req.GetFollow() {
			return err
		}
		if err := growth.Wait(ctx); err != nil {
			return err
		}
	}
}

// sendLog sends what follows a sequence number, or a heartbeat, and returns the last number sent.
func (s *Service) sendLog(ctx context.Context, session db.Session, after int64, stream *connect.ServerStream[v1.StreamEventsResponse]) (int64, error) {
	for first := true; ; first = false {
		events, err := eventlog.Read(ctx, s.Store.Queries, session.OrganizationID, session.ID, after)
		if err != nil || len(events) == 0 && !first {
			return after, err
		}
		if err := stream.Send(&v1.StreamEventsResponse{Events: events}); err != nil || len(events) == 0 {
			return after, err
		}
		after = events[len(events)-1].GetSequence()
	}
}

// busy reports whether a Session is moving without anyone's help.
func (s *Service) busy(ctx context.Context, session db.Session) (bool, error) {
	current, err := s.Store.ListCurrentRuns(ctx, session.OrganizationID, []uuid.UUID{session.ID})
	return len(current) > 0 && (current[0].State == db.RunStateQueued || current[0].State == db.RunStateRunning), err
}
