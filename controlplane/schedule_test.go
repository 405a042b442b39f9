package controlplane_test

import (
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// leapDays is a line that is all but sure not to fire by itself.
const leapDays = "0 0 29 2 *"

func (p *person) schedule(name string) *v1.Schedule {
	p.t.Helper()
	return call(p.t, p.GetSchedule, &v1.GetScheduleRequest{Name: name}).GetSchedule()
}

// fireSchedules has every schedule that is not paused miss its times for years, and then starts
// replicas, which look at once.
func (r *rig) fireSchedules(replicas int) {
	r.t.Helper()
	r.exec("UPDATE schedules SET due_at = now() - interval '10 years' WHERE due_at IS NOT NULL")
	for range replicas {
		defer r.addReplica().stop()
	}
	r.await("SELECT NOT EXISTS (SELECT FROM schedules WHERE due_at < now() OR outcome = 'starting')")
}

func TestAScheduleFiresOnceAndNeverPilesUp(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	keys := func() []string { return column[string](r, "SELECT key FROM sessions ORDER BY 1") }
	created := call(t, p.CreateSchedule, &v1.CreateScheduleRequest{Name: "Deps", Cron: leapDays, Task: "Update them", Title: "Weekly"}).GetSchedule()
	assert.Len(t, created.GetNextTimes(), 5)
	call(t, p.CreateSchedule, &v1.CreateScheduleRequest{Name: "idle", Cron: "* * * * *", Task: "Never", Paused: true})

	r.fireSchedules(2)
	assert.Equal(t, []string{"API-1"}, keys())
	assert.Equal(t, "Weekly", p.session("API-1").GetTitle())
	assert.Equal(t, "API-1", p.schedule("DEPS").GetLastSession())
	assertProto(t, created.GetNextTimes()[0], p.schedule("deps").GetNextTimes()[0])
	assert.Equal(t, []string{"schedule deps"}, column[string](r, "SELECT DISTINCT actor FROM audit_entries WHERE operation = 'session.create' AND channel = 'schedule'"))

	// As if its replica had died between creating the Session and noting that.
	r.exec("UPDATE schedules SET outcome = 'starting', last_session = '' WHERE name = 'deps'")
	assert.Equal(t, "API-1", call(t, p.RunSchedule, &v1.RunScheduleRequest{Name: "deps"}).GetSchedule().GetLastSession())

	r.fireSchedules(1)
	skipped := p.schedule("deps").GetLastFiring()
	assert.Equal(t, v1.FiringOutcome_FIRING_OUTCOME_SKIPPED, skipped.GetOutcome())
	assert.Contains(t, skipped.GetReason(), "API-1 has a Run that has not ended")
	refused(t, connect.CodeFailedPrecondition, "API-1 has a Run", p.RunSchedule, &v1.RunScheduleRequest{Name: "deps"})
	assert.Equal(t, []string{"API-1"}, keys())

	p.cancel("API-1")
	r.fireSchedules(1)
	assert.Equal(t, []string{"API-1", "API-2"}, keys())

	p.cancel("API-2")
	call(t, p.DeleteProject, &v1.DeleteProjectRequest{Name: "api", WithSessions: true})
	assert.Empty(t, call(t, p.ListSchedules, &v1.ListSchedulesRequest{}).GetSchedules())
}

func TestAScheduleShowsWhyItCouldNotStartAndIsMended(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	request := &v1.CreateScheduleRequest{Name: "deps", Cron: leapDays, Task: "Update them", Blueprint: "absent"}
	refused(t, connect.CodeNotFound, "no Blueprint is named", p.CreateSchedule, request)
	request.Blueprint = "fix-bug" // which needs a model
	call(t, p.CreateSchedule, request)
	refused(t, connect.CodeAlreadyExists, "already named", p.CreateSchedule, request)

	r.fireSchedules(1)
	firing := p.schedule("deps").GetLastFiring()
	assert.Equal(t, v1.FiringOutcome_FIRING_OUTCOME_FAILED, firing.GetOutcome())
	assert.Contains(t, firing.GetReason(), "model")
	refused(t, connect.CodeFailedPrecondition, firing.GetReason(), p.RunSchedule, &v1.RunScheduleRequest{Name: "deps"})

	update := func(req *v1.UpdateScheduleRequest) *v1.Schedule {
		req.Name = "deps"
		return call(t, p.UpdateSchedule, req).GetSchedule()
	}
	assert.Empty(t, update(&v1.UpdateScheduleRequest{Paused: new(true)}).GetNextTimes())
	assert.True(t, update(&v1.UpdateScheduleRequest{Blueprint: new(""), TimeZone: new("asia/tokyo")}).GetPaused())
	assert.Equal(t, "API-1", call(t, p.RunSchedule, &v1.RunScheduleRequest{Name: "deps"}).GetSchedule().GetLastSession())
	next := update(&v1.UpdateScheduleRequest{Paused: new(false)}).GetNextTimes()
	require.NotEmpty(t, next)
	assert.Equal(t, "15:00:00", next[0].AsTime().Format(time.TimeOnly), "midnight in Tokyo")
	refused(t, connect.CodeInvalidArgument, "blank", p.UpdateSchedule, &v1.UpdateScheduleRequest{Name: "deps", Task: new(" ")})
	refused(t, connect.CodeNotFound, "no schedule", p.GetSchedule, &v1.GetScheduleRequest{Name: " "})

	p.plainProject("web", remote)
	r.exec("UPDATE tokens SET operations = '{schedule.list,schedule.get,schedule.run}', project_ids = ARRAY(SELECT id FROM projects WHERE name = 'web')")
	assert.Empty(t, call(t, p.ListSchedules, &v1.ListSchedulesRequest{}).GetSchedules())
	refused(t, connect.CodeNotFound, "no schedule", p.GetSchedule, &v1.GetScheduleRequest{Name: "deps"})
	refused(t, connect.CodeNotFound, "no schedule", p.RunSchedule, &v1.RunScheduleRequest{Name: "deps"})
}
