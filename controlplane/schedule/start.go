package schedule

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Many schedules fire on the hour. On a small queue of their own, they leave the database's
// connections to others.
const queue, starters = "schedules", 5

// start is the arguments of the job that creates one of a schedule's Sessions.
type start struct {
	Organization uuid.UUID `json:"organization"`
	Schedule     uuid.UUID `json:"schedule"`
	Number       int64     `json:"number"`
}

func (start) Kind() string { return "schedule.start" }

// InsertOpts gives a passing fault over an hour, with River's backoff.
func (start) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: queue, MaxAttempts: 8} }

func (s *Service) work(ctx context.Context, job *river.Job[start]) error {
	return s.start(ctx, job.Args, job.Attempt >= job.MaxAttempts)
}

// start creates the Session and notes what came of it. Its dedupe key makes it safe to run twice.
func (s *Service) start(ctx context.Context, at start, lastTry bool) error {
	starting, err := s.Store.GetStartingSchedule(ctx, at.Organization, at.Schedule, at.Number)
	if db.Missing(err) {
		return nil // it is settled, or was deleted
	} else if err != nil {
		return err
	}
	row := starting.Schedule
	client := s.Pipe.Client(pipe.Origin{Channel: "schedule", Delegate: &pipe.Delegate{
		Organization: row.OrganizationID, Name: "schedule " + row.Name, Operations: []string{"session.create"}, Projects: []uuid.UUID{row.ProjectID},
	}})
	created, err := api.NewSessionServiceClient(client, pipe.URL).CreateSession(ctx, &v1.CreateSessionRequest{
		Project: starting.Project, Task: row.Task, Title: row.Title, Blueprint: row.Blueprint, DedupeKey: fmt.Sprintf("schedule/%s/%d", row.ID, at.Number),
	})
	settled := db.SettleScheduleParams{
		OrganizationID: at.Organization, ID: at.Schedule, Starts: at.Number, Outcome: db.FiringOutcomeStarted, LastSession: created.GetSession().GetKey(),
	}
	if err != nil {
		if !final(err) && !lastTry {
			return err
		}
		settled.Outcome, settled.LastSession = db.FiringOutcomeFailed, row.LastSession
		settled.Reason, _ = refuse.Reason(err)
	}
	return s.Store.SettleSchedule(ctx, settled)
}

// final reports whether session.create refused, as it would again.
func final(err error) bool {
	switch connect.CodeOf(err) {
	case connect.CodeInvalidArgument, connect.CodeNotFound, connect.CodeFailedPrecondition, connect.CodePermissionDenied, connect.CodeResourceExhausted:
		return connect.IsWireError(err)
	default:
		return false
	}
}
