package dispatch

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/eventlog"
	"github.com/devboxes/devboxes/controlplane/refuse"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxEventBytes = 1 << 20
	maxLogBytes   = 256 << 20
	maxNameBytes  = 300
)

// AppendEvents implements dispatch.append.
func (s *Service) AppendEvents(ctx context.Context, req *runnerv1.AppendEventsRequest) (*runnerv1.AppendEventsResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error {
		return record(ctx, tx, run, req.GetOffset(), req.GetEvents())
	})
	return &runnerv1.AppendEventsResponse{}, err
}

// record stores those of a Runner's events that it has not sent before.
func record(ctx context.Context, tx db.Tx, run db.Run, offset int64, events []*v1.Event) error {
	if len(events) == 0 || offset <= run.AttemptEvents-int64(len(events)) {
		return nil
	}
	if offset > run.AttemptEvents {
		return refuse.Invalid("the next event's offset is %d, not %d", run.AttemptEvents, offset)
	}
	events = events[run.AttemptEvents-offset:]
	for _, event := range events {
		if err := checkEvent(event); err != nil {
			return err
		}
		event.Run = run.Number
		if run.LogBytes += int64(proto.Size(event)); run.LogBytes > maxLogBytes {
			return refuse.TooMuch("the Run's log passed %d MiB", maxLogBytes>>20)
		}
		if event.GetStepStarted() != nil {
			run.Step = event.GetStep()
		}
		// Counted from the log, so that what a crashed attempt spent still counts.
		if turn := event.GetAgentTurn(); turn.GetUsage() != nil {
			u := turn.GetUsage()
			err := tx.AddStepUsage(ctx, db.AddStepUsageParams{
				OrganizationID: run.OrganizationID, SessionID: run.SessionID, RunNumber: run.Number, Step: event.GetStep(), Model: turn.GetModel(),
				Turns: u.GetTurns(), InputTokens: u.GetInputTokens(), OutputTokens: u.GetOutputTokens(),
				CacheReadTokens: u.GetCacheReadTokens(), CacheWriteTokens: u.GetCacheWriteTokens(), CostMicros: u.CostMicros,
			})
			if err != nil {
				return err
			}
		}
	}
	err := tx.CountEvents(ctx, db.CountEventsParams{
		OrganizationID: run.OrganizationID, ID: run.ID, AttemptEvents: run.AttemptEvents + int64(len(events)), LogBytes: run.LogBytes, Step: run.Step,
	})
	if err != nil {
		return err
	}
	return eventlog.Append(ctx, tx, run.OrganizationID, run.SessionID, events...)
}

// checkEvent keeps a Runner from speaking for people, the control plane or a forge.
func checkEvent(event *v1.Event) error {
	switch event.GetKind().(type) {
	case *v1.Event_StepStarted, *v1.Event_StepFinished, *v1.Event_Output, *v1.Event_AgentTurn,
		*v1.Event_ToolCalled, *v1.Event_ToolReturned, *v1.Event_Notice, *v1.Event_Pushed:
	default:
		return refuse.Invalid("a Runner cannot report that kind of event")
	}
	if proto.Size(event) > maxEventBytes || max(len(event.GetStep()), len(event.GetAgentTurn().GetModel())) > maxNameBytes {
		return refuse.TooMuch("an event can be at most %d MiB, and its step and model %d bytes", maxEventBytes>>20, maxNameBytes)
	}
	u := event.GetAgentTurn().GetUsage()
	if min(int64(u.GetTurns()), u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens(), u.GetCostMicros()) < 0 {
		return refuse.Invalid("usage cannot be negative")
	}
	return nil
}
