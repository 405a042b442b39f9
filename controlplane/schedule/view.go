package schedule

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const timesShown = 5

var outcomes = map[db.FiringOutcome]v1.FiringOutcome{
	db.FiringOutcomeStarting: v1.FiringOutcome_FIRING_OUTCOME_STARTING,
	db.FiringOutcomeStarted:  v1.FiringOutcome_FIRING_OUTCOME_STARTED,
	db.FiringOutcomeSkipped:  v1.FiringOutcome_FIRING_OUTCOME_SKIPPED,
	db.FiringOutcomeFailed:   v1.FiringOutcome_FIRING_OUTCOME_FAILED,
}

// GetSchedule implements schedule.get.
func (s *Service) GetSchedule(ctx context.Context, req *v1.GetScheduleRequest) (*v1.GetScheduleResponse, error) {
	view, err := s.view(ctx, req.GetName())
	return &v1.GetScheduleResponse{Schedule: view}, err
}

// ListSchedules implements schedule.list.
func (s *Service) ListSchedules(ctx context.Context, req *v1.ListSchedulesRequest) (*v1.ListSchedulesResponse, error) {
	caller := access.From(ctx)
	among := caller.Projects
	if req.GetProject() != "" {
		p, err := project.Named(ctx, s.Store.Queries, caller.Organization, req.GetProject())
		if err != nil {
			return nil, err
		}
		among = []uuid.UUID{p.ID}
	}
	rows, err := s.Store.ListSchedules(ctx, "", caller.Organization, among)
	res := &v1.ListSchedulesResponse{}
	for _, row := range rows {
		res.Schedules = append(res.Schedules, toProto(row))
	}
	return res, err
}

// view returns a schedule in full.
func (s *Service) view(ctx context.Context, name string) (*v1.Schedule, error) {
	caller := access.From(ctx)
	rows, err := s.Store.ListSchedules(ctx, tidyName(name), caller.Organization, caller.Projects)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 || rows[0].Name != tidyName(name) {
		return nil, errAbsent(name)
	}
	view := toProto(rows[0])
	if c, err := newClock(view.GetCron(), view.GetTimeZone()); err == nil && !view.GetPaused() {
		for at := *rows[0].DueAt; len(view.NextTimes) < timesShown; {
			at = c.next(at)
			view.NextTimes = append(view.NextTimes, timestamppb.New(at))
		}
	}
	return view, nil
}

func toProto(row db.ListSchedulesRow) *v1.Schedule {
	view := &v1.Schedule{
		Name: row.Name, Project: row.Project, Cron: row.Cron, TimeZone: row.TimeZone, Task: row.Task, Title: row.Title, Blueprint: row.Blueprint,
		Paused: row.DueAt == nil, LastSession: row.LastSession, CreateTime: timestamppb.New(row.CreatedAt),
	}
	if row.DueAt != nil {
		view.NextTimes = append(view.NextTimes, timestamppb.New(*row.DueAt))
	}
	if row.FiredAt != nil {
		view.LastFiring = &v1.Firing{Time: timestamppb.New(*row.FiredAt), Outcome: outcomes[row.Outcome], Reason: row.Reason}
	}
	return view
}
