package cli_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestAFileOfTasksStartsAllOrNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject(repository(t, t.TempDir()))
	const tasks = "sep=;\r\nTask;Project;Base\r\n\"Fix it\r\nToday\";;\r\n;;\r\nTest it;API;release/2\r\n"
	assert.Regexp(t, "^line 7: no Project is named \"web\".*\nline 8: the task is blank.*\nline 9: the base is.*\nError: stdin has 3 mistakes, so no task was started\n$",
		r.piping(tasks+"Ship it;web;\r\n;api;\r\nMore;;api=\r\n").fails(1, "create", "--from", "-"))
	assert.Contains(t, r.piping("task\nCaf\xe9\n").fails(1, "create", "--from", "-"), "line 2: this is not text in UTF-8")
	assert.Contains(t, r.piping(tasks).run("create", "--from", "-", "--blueprint", "absent", "--json").stdout, `{"problems":[{"line":3,"message":"no Blueprint`)
	assert.Contains(t, r.fails(2, "create", "Work", "--from", "-"), "leave out TASK")
	assert.Contains(t, r.fails(2, "create", "Work", "--dry-run"), "needs --from")

	create := []string{"create", "--from", saved(t, "tasks.csv", utf16(tasks)), "--dedupe", "sprint", "--base", "next"}
	assert.Regexp(t, `\n3 +new +api +\S+ +Fix it\n6 +new +api +\S+ +Test it\n$`, r.ok(append(create, "--dry-run")...))
	waiting := r.start(append(create, "--wait")...)
	waiting.await(&waiting.stdout, "API-1\nAPI-2\n")
	bases := map[string]string{}
	for _, state := range []v1.RunState{v1.RunState_RUN_STATE_FAILED, v1.RunState_RUN_STATE_SUCCEEDED} {
		runner.claim()
		bases[runner.assignment.GetMessages()[0].GetText()] = runner.assignment.GetRemotes()[0].GetRepository().GetBaseBranch()
		runner.finish(state, "")
	}
	assert.Equal(t, map[string]string{"Fix it\nToday": "next", "Test it": "release/2"}, bases)
	assert.Equal(t, 1, waiting.wait().status)
	assert.Contains(t, waiting.wait().stderr, "API-2")

	again := r.piping(`{"task": "New"}`+"\n"+`{"task": "Fix it\nToday"}`).run("create", "--from", "-", "--dedupe", "sprint")
	assert.Equal(t, result{stdout: "API-3\nAPI-1\n", stderr: "Started 1 task; 1 already had a Session with the same dedupe key.\n"}, again)
}

func TestSchedulesAndNotifiers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withProject(repository(t, t.TempDir()))
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	assert.Regexp(t, `^whsec_\S{44}\n$`, r.ok("notifier", "create", "chat", receiver.URL+"/in?key=k", "--type", "run.failed,session", "-p", "api"))
	assert.Regexp(t, `chat +enabled +http://\S+/in +api +run.failed, session.created, session.ended\n`, r.ok("notifier", "list"))
	r.ok("notifier", "test", "chat")
	assert.Regexp(t, `^whsec_\S{44}\n$`, r.ok("notifier", "rotate", "chat"))

	created := r.piping("Update them").run("schedule", "create", "deps", "--cron", "30 6 29 Feb *", "--time-zone", "europe/berlin")
	assert.Regexp(t, `^deps fires next, in Europe/Berlin, on:\n( +\w+ \d+-02-29 06:30 CET\n){5}$`, created.stderr)
	assert.Equal(t, "API-1\n", r.ok("schedule", "run", "deps"))
	assert.Regexp(t, `API-1 +session.created`, r.ok("notifier", "deliveries", "chat"))
	r.ok("schedule", "pause", "deps")
	r.ok("schedule", "update", "deps", "Update all of them", "--title", "Deps")
	assert.Regexp(t, `deps +api +30 6 29 feb \* +Europe/Berlin +paused +started .*API-1\n`, r.ok("schedule", "list"))
	r.ok("schedule", "resume", "deps")
	assert.Regexp(t, `(?s)Title +Deps\n.*Next +\w+ \d+-02-29.*Update all of them\n$`, r.ok("schedule", "show", "deps"))
	assert.Contains(t, r.fails(2, "schedule", "update", "deps"), "a setting to change")

	for _, kind := range [][2]string{{"schedule", "deps"}, {"notifier", "chat"}} {
		r.ok(kind[0], "delete", kind[1])
		assert.Empty(t, r.ok(kind[0], "list"))
	}
}
