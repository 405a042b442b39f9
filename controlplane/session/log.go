package session

import (
	"cmp"
	"context"
	"math"
	"slices"

	"connectrpc.com/connect"

	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// StreamEvents implements session.logs. It holds no connection to Postgres while it writes, so a
// stalled reader slows nobody else.
func (s *Service) StreamEvents(ctx context.Context, req *v1.StreamEventsRequest, stream *connect.ServerStream[v1.StreamEventsResponse]) error {
	session, err := s.Find(ctx, req.GetKey())
	if err != nil {
		return err
	}
	growth := s.Hub.Subscribe(wake.Log(session.ID))
	defer growth.Close()
	part := eventlog.Part{
		OrganizationID: session.OrganizationID, SessionID: session.ID,
		After: req.GetAfter(), Through: cmp.Or(req.GetThrough(), math.MaxInt64), Outline: req.GetOutline(),
	}
	if req.GetLast() > 0 {
		if part.After, err = part.BeforeLast(ctx, s.Store, req.GetLast()); err != nil {
			return err
		}
	}
	for {
		// Asked before reading: a Run's last event commits with its end, so the read will have it.
		more, err := s.goesOn(ctx, session, req)
		if err != nil {
			return err
		}
		if err = s.sendLog(ctx, &part, stream); err != nil || !more {
			return err
		}
		if err := growth.Wait(ctx); err != nil {
			return err
		}
	}
}

func (s *Service) goesOn(ctx context.Context, session db.Session, req *v1.StreamEventsRequest) (bool, error) {
	switch {
	case !req.GetFollow() || req.GetThrough() > 0:
		return false, nil
	case req.GetStay():
		_, err := s.Find(ctx, session.Key) // until it is erased
		return true, err
	}
	return s.busy(ctx, session)
}

// sendLog sends a part of the log, or a heartbeat, and moves the part past what it read.
func (s *Service) sendLog(ctx context.Context, part *eventlog.Part, stream *connect.ServerStream[v1.StreamEventsResponse]) error {
	for first := true; part.After < part.Through || first; first = false {
		events, err := part.Read(ctx, s.Store)
		if err != nil || len(events) == 0 && !first {
			return err
		} else if len(events) == 0 {
			return stream.Send(&v1.StreamEventsResponse{})
		}
		if part.After = events[len(events)-1].GetSequence(); part.Outline {
			events = slices.DeleteFunc(events, (*v1.Event).Detail)
		}
		if err := stream.Send(&v1.StreamEventsResponse{Events: events}); err != nil {
			return err
		}
	}
	return nil
}
