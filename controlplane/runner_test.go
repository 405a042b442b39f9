package controlplane_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/internal/tunnel"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestARunnerIsListedAsItDescribesItself(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	n := p.runner("Build-1")
	refused(t, connect.CodeAlreadyExists, "delete it first", p.CreateRunner, &v1.CreateRunnerRequest{Name: "BUILD-1"})
	listed := func() *v1.Runner {
		runners := call(t, p.ListRunners, &v1.ListRunnersRequest{}).GetRunners()
		require.Len(t, runners, 1)
		return runners[0]
	}
	assertProto(t, &v1.Runner{Name: "build-1"}, listed())

	n.listen(&runnerv1.ListenRequest{Version: "1.2", Sandbox: "docker", Slots: 3})
	p.create("Work")
	n.claim()
	got := listed()
	require.NotNil(t, got.GetLastSeenTime())
	assertProto(t, &v1.Runner{Name: "build-1", Online: true, Version: "1.2", Sandbox: "docker", Slots: 3, Running: 1, LastSeenTime: got.GetLastSeenTime()}, got)

	second := r.addReplica()
	dial(t, second, n.token).listen(&runnerv1.ListenRequest{})
	r.stop()
	p = signIn(t, r.addReplica(), p.token)
	assert.True(t, listed().GetOnline(), "the end of its old stream does not count")
	second.stop()
	assert.False(t, listed().GetOnline())
}

func TestADeletedRunnerIsCutOffAndItsRunsGoOn(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.addReaper()
	p := r.acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	run.save(1, "work")
	listening := run.by.listen(&runnerv1.ListenRequest{})

	call(t, p.DeleteRunner, &v1.DeleteRunnerRequest{Name: "ONE"})
	assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(endOf(listening)))
	successor := p.runner("one")
	for _, c := range everyRPC() {
		if c.GetRunner() {
			_, code := c.invoke(t, run.by, operationCases(run.GetLease())[c.GetName()].request)
			assert.Equal(t, connect.CodeUnauthenticated, code, c.GetName())
		}
	}
	_, err := tunnel.Dial(t.Context(), r.url, run.by.token)
	require.ErrorIs(t, err, tunnel.ErrRefused)

	assert.Equal(t, queued, p.awaitChange(key, 3).GetState())
	assert.Equal(t, "work", successor.claim().bundle())
}

// listenToNotifications returns a wait for a topic of that kind, as any replica would hear it.
func (r *rig) listenToNotifications() func(kind string) {
	conn, err := r.sql.Acquire(r.t.Context())
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Release)
	_, err = conn.Exec(r.t.Context(), "LISTEN devboxes")
	require.NoError(r.t, err)
	return func(kind string) {
		r.t.Helper()
		ctx, cancel := context.WithTimeout(r.t.Context(), patience)
		defer cancel()
		for {
			heard, err := conn.Conn().WaitForNotification(ctx)
			require.NoError(r.t, err, "no word of %s", kind)
			if strings.HasPrefix(heard.Payload, kind+" ") {
				return
			}
		}
	}
}

func TestEachChangeThatARunnerNeedsIsAnnounced(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	n := dial(t, r.addReplica(), p.runner("one").token)
	listening, hear := n.listen(&runnerv1.ListenRequest{}), r.listenToNotifications()

	key := p.create("Work")
	hear("work")
	listening.await((*runnerv1.ListenResponse).GetWork)
	n.claim().finish(queued)
	hear("work")

	run := n.claim()
	p.send(key, "More")
	hear("work")
	run.finish(succeeded)
	hear("work")

	run = n.claim()
	p.cancel(key)
	hear("runner")
	news := listening.await(func(news *runnerv1.ListenResponse) bool { return len(news.GetCancelled()) > 0 })
	assert.Equal(t, []string{run.GetLease().GetRunId()}, news.GetCancelled())
}

func TestWithEveryNotificationLostAllIsStillFound(t *testing.T) {
	t.Parallel()
	r := prepare(t, testenv.Postgres(t))
	r.exec("CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE sql AS ''")
	r.replica = r.addReplica(withParameter("search_path", "public,pg_catalog"))
	polling := r.addReplica(withLease(400 * time.Millisecond))
	p := r.acme()
	n := p.runner("one")
	listening := dial(t, polling, n.token).listen(&runnerv1.ListenRequest{})

	key := p.create("Work")
	listening.await((*runnerv1.ListenResponse).GetWork)
	following := call(t, signIn(t, polling, p.token).StreamEvents, &v1.StreamEventsRequest{Key: key, Follow: true})
	defer following.Close()
	require.True(t, following.Receive())

	run := n.claim()
	run.append(0, output("hello")...)
	p.cancel(key)
	listening.await(func(news *runnerv1.ListenResponse) bool { return len(news.GetCancelled()) > 0 })
	run.finish(cancelled)

	var events []*v1.Event
	for following.Receive() {
		events = append(events, following.Msg().GetEvents()...)
	}
	require.NoError(t, following.Err())
	assert.Equal(t, []string{"hello"}, printed(events))
}

func TestNotificationsResumeAfterTheirConnectionDrops(t *testing.T) {
	t.Parallel()
	r := start(t)
	const listeners = `FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE 'listen "devboxes"'`
	r.await("SELECT count(*) = 1 " + listeners)
	first := column[int](r, "SELECT pid "+listeners)[0]
	r.exec("SELECT pg_terminate_backend($1)", first)
	r.await("SELECT count(*) = 1 "+listeners+" AND pid <> $1", first)
}
