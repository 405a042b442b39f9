package console

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/a-h/templ"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func showProjectSchedules(v *visit, p *v1.Project) (templ.Component, error) {
	res, err := v.Schedules.ListSchedules(v.ctx, &v1.ListSchedulesRequest{Project: p.GetName()})
	blueprints, blueprintsErr := v.Blueprints.ListBlueprints(v.ctx, &v1.ListBlueprintsRequest{})
	return projectSchedules(v, res.GetSchedules(), blueprints.GetBlueprints()), cmp.Or(err, blueprintsErr)
}

func scheduleName(v *visit) string { return v.r.PathValue("schedule") }

// thisSchedule checks the Project, since a name that was freed can be taken in another.
func thisSchedule(v *visit) (*v1.Schedule, error) {
	res, err := v.Schedules.GetSchedule(v.ctx, &v1.GetScheduleRequest{Name: scheduleName(v)})
	if err == nil && !strings.EqualFold(res.GetSchedule().GetProject(), projectName(v)) {
		return nil, errNoPage
	}
	return res.GetSchedule(), err
}

// onOwnSchedule keeps a stale page from acting on another Project's schedule. One that is gone is left
// to the operation, which knows a second click.
func onOwnSchedule(do actions) actions {
	for name, act := range do {
		do[name] = func(v *visit, f *form) (outcome, error) {
			if _, err := thisSchedule(v); errors.Is(err, errNoPage) {
				return outcome{}, err
			}
			return act(v, f)
		}
	}
	return do
}

func showSchedule(v *visit, _ *v1.Project) (templ.Component, error) {
	schedule, err := thisSchedule(v)
	if err != nil {
		return nil, err
	}
	blueprints, err := v.Blueprints.ListBlueprints(v.ctx, &v1.ListBlueprintsRequest{})
	return schedulePage(v, schedule, blueprints.GetBlueprints()), err
}

// scheduleTime writes a time as the schedule's own clock will show it.
func scheduleTime(s *v1.Schedule, at *timestamppb.Timestamp) string {
	zone, _ := time.LoadLocation(s.GetTimeZone())
	return at.AsTime().In(cmp.Or(zone, time.UTC)).Format("Mon 2 Jan 2006, 15:04 MST")
}

func createSchedule(v *visit, f *form) (outcome, error) {
	res, err := v.Schedules.CreateSchedule(v.ctx, &v1.CreateScheduleRequest{
		Project: projectName(v), Name: f.text("name"), Cron: f.text("cron"), TimeZone: f.text("time_zone"), Task: f.text("task"), Title: f.text("title"), Blueprint: f.text("blueprint"),
	})
	return outcome{Say: "Created the schedule.", Next: v.link("projects", projectName(v), "schedules", res.GetSchedule().GetName())}, scheduleRefusal(err)
}

func updateSchedule(v *visit, f *form) (outcome, error) {
	_, err := v.Schedules.UpdateSchedule(v.ctx, &v1.UpdateScheduleRequest{
		Name: scheduleName(v), Cron: new(f.text("cron")), TimeZone: new(f.text("time_zone")), Task: new(f.text("task")), Title: new(f.text("title")), Blueprint: new(f.text("blueprint")),
	})
	return said("Saved."), scheduleRefusal(err)
}

// scheduleRefusal places a refusal of a cron line, which may quote only a part of it.
func scheduleRefusal(err error) error {
	if err != nil && strings.Contains(err.Error(), "cron line") {
		return about("cron", err)
	}
	return err
}

func pauseSchedule(paused bool) func(*visit, *form) (outcome, error) {
	return func(v *visit, _ *form) (outcome, error) {
		_, err := v.Schedules.UpdateSchedule(v.ctx, &v1.UpdateScheduleRequest{Name: scheduleName(v), Paused: &paused})
		return outcome{}, err
	}
}

func runSchedule(v *visit, _ *form) (outcome, error) {
	res, err := v.Schedules.RunSchedule(v.ctx, &v1.RunScheduleRequest{Name: scheduleName(v)})
	return outcome{Next: v.link("sessions", res.GetSchedule().GetLastSession())}, err
}

func deleteSchedule(v *visit, _ *form) (outcome, error) {
	_, err := v.Schedules.DeleteSchedule(v.ctx, &v1.DeleteScheduleRequest{Name: scheduleName(v)})
	return outcome{Say: "Deleted " + scheduleName(v) + ".", Next: v.link("projects", projectName(v), "schedules")}, err
}
