package dispatch

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxEventBytes = 1 << 20
	maxNameBytes  = 300
	maxItemBytes  = 1000
	maxLogBytes   = 256 << 20
	// checkpointRoom lets a Run whose log is full still save its work.
	checkpointRoom = maxEventBytes

	// One event's usage is far below these, and a full log of them overflows no sum.
	maxEventTurns, maxEventAmount = 100, 100_000_000_000
	// maxStepUsages is ten models for each step of the largest Blueprint.
	maxStepUsages = 1000
)

// AppendEvents implements dispatch.append.
func (s *Service) AppendEvents(ctx context.Context, req *runnerv1.AppendEventsRequest) (*runnerv1.AppendEventsResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error {
		return record(ctx, tx, run, req.GetOffset(), req.GetEvents(), maxLogBytes)
	})
	return &runnerv1.AppendEventsResponse{}, err
}

// record stores those of a Runner's events that it has not sent before.
func record(ctx context.Context, tx db.Tx, run db.Run, offset int64, events []*v1.Event, maxBytes int64) error {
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
		event.ProtoReflect().SetUnknown(nil) // a later release could read it as a kind that checkEvent refuses
		if run.LogBytes += int64(proto.Size(event)); run.LogBytes > maxBytes {
			return refuse.TooMuch("the Run's log passed %d MiB", maxLogBytes>>20)
		}
		if event.GetStepStarted() != nil && event.GetItem() == "" {
			run.Step = event.GetStep()
		}
		if err := countUsage(ctx, tx, run, event); err != nil {
			return err
		}
		if err := listVisit(ctx, tx, run, event.GetHostVisited()); err != nil {
			return err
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

// countUsage adds up usage from the log, so that what a crashed attempt spent still counts.
func countUsage(ctx context.Context, tx db.Tx, run db.Run, event *v1.Event) error {
	u := event.GetAgentTurn().GetUsage()
	if u == nil {
		return nil
	}
	rows, err := tx.AddStepUsage(ctx, db.AddStepUsageParams{
		OrganizationID: run.OrganizationID, SessionID: run.SessionID, RunNumber: run.Number, Step: event.GetStep(), Model: event.GetAgentTurn().GetModel(),
		Turns: u.GetTurns(), InputTokens: u.GetInputTokens(), OutputTokens: u.GetOutputTokens(),
		CacheReadTokens: u.GetCacheReadTokens(), CacheWriteTokens: u.GetCacheWriteTokens(), CostMicros: u.CostMicros,
	})
	if err == nil && rows > maxStepUsages {
		return refuse.TooMuch("a Run can report usage for at most %d pairs of step and model", maxStepUsages)
	}
	return err
}

func listVisit(ctx context.Context, tx db.Tx, run db.Run, visit *v1.HostVisit) error {
	if visit == nil {
		return nil
	}
	// Cut to what an index can hold, and not refused: a sandbox chose the name.
	return tx.AddHostVisit(ctx, db.AddHostVisitParams{
		OrganizationID: run.OrganizationID, SessionID: run.SessionID, RunNumber: run.Number, Port: visit.GetPort(), Allowable: visit.GetAllowable(),
		Host: fmt.Sprintf("%.253s", storable(visit.GetHost())), Refusal: fmt.Sprintf("%.350s", storable(visit.GetRefusal())),
	})
}

// checkEvent keeps a Runner from speaking for people, the control plane or a forge.
func checkEvent(event *v1.Event) error {
	switch event.GetKind().(type) {
	case *v1.Event_StepStarted, *v1.Event_StepFinished, *v1.Event_Output, *v1.Event_AgentTurn,
		*v1.Event_ToolCalled, *v1.Event_ToolReturned, *v1.Event_Notice, *v1.Event_Pushed, *v1.Event_HostVisited,
		*v1.Event_Recorded, *v1.Event_Found, *v1.Event_Answered:
	default:
		return refuse.Invalid("a Runner cannot report that kind of event")
	}
	if proto.Size(event) > maxEventBytes || max(len(event.GetStep()), len(event.GetAgentTurn().GetModel())) > maxNameBytes {
		return refuse.TooMuch("an event can be at most %d MiB, and its step and model %d bytes", maxEventBytes>>20, maxNameBytes)
	}
	if len(event.GetItem()) > maxItemBytes {
		return refuse.TooMuch("an event's item can be at most %d bytes", maxItemBytes)
	}
	u := event.GetAgentTurn().GetUsage()
	amounts := []int64{int64(u.GetTurns()), u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens(), u.GetCostMicros()}
	if slices.Min(amounts) < 0 || slices.Max(amounts) > maxEventAmount || u.GetTurns() > maxEventTurns {
		return refuse.Invalid("the usage of a model call is negative, or beyond what any model could use")
	}
	return nil
}
