package controlplane_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// hookReceiver is a notifier's address. It keeps what it is sent.
type hookReceiver struct {
	t      *testing.T
	secret string
	answer atomic.Pointer[http.HandlerFunc]

	mu       sync.Mutex
	requests []hookRequest
}

type hookRequest struct {
	*http.Request
	body []byte
}

func (p *person) notify(req *v1.CreateNotifierRequest) *hookReceiver {
	h := &hookReceiver{t: p.t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		h.requests = append(h.requests, hookRequest{r, body})
		h.mu.Unlock()
		if answer := h.answer.Load(); answer != nil {
			(*answer)(w, r)
		}
	}))
	p.t.Cleanup(server.Close)
	req.Url = strings.TrimPrefix(server.URL, "http://") + req.GetUrl()
	h.secret = call(p.t, p.CreateNotifier, req).GetSecret()
	return h
}

func (h *hookReceiver) refuses(status int) {
	h.answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7200")
		w.Header().Set("Location", "/new")
		w.WriteHeader(status)
	})))
}

func (h *hookReceiver) received() []hookRequest {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

func (r hookRequest) signedWith(secret string) bool {
	verifier, err := webhooks.NewWebhook(secret)
	return err == nil && verifier.Verify(r.body, r.Header) == nil
}

// notifications returns what it was sent, by sequence.
func (h *hookReceiver) notifications() []*v1.Notification {
	all := each(h.received(), func(r hookRequest) *v1.Notification {
		assert.True(h.t, r.signedWith(h.secret))
		n := &v1.Notification{}
		require.NoError(h.t, protojson.Unmarshal(r.body, n))
		return n
	})
	slices.SortFunc(all, func(a, b *v1.Notification) int { return int(a.GetData().GetSequence() - b.GetData().GetSequence()) })
	return all
}

func (r *rig) awaitDeliveries() {
	r.t.Helper()
	r.await("SELECT NOT EXISTS (SELECT FROM deliveries WHERE state = 'pending')")
}

func TestNotifiersHearOfASessionsWholeLife(t *testing.T) {
	t.Parallel()
	r, hub := start(t), startGitHub(t)
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	hub.connect(p, hub.Token)
	p.plainProject("web", remote)
	all := p.notify(&v1.CreateNotifierRequest{Name: "all", Url: "/in/?key=" + hidden})
	some := p.notify(&v1.CreateNotifierRequest{Name: "some", Types: []string{" Run.Paused", "session.*"}})
	elsewhere := p.notify(&v1.CreateNotifierRequest{Name: "elsewhere", Projects: []string{"WEB"}})
	theirs := r.found(controlplane.Founding{Name: "other", Local: true}).notify(&v1.CreateNotifierRequest{Name: "all"})
	call(t, p.DeleteProject, &v1.DeleteProjectRequest{Name: "web"})

	p.plainProject("api", hub.front+"/acme/api")
	run := p.startLocalRun()
	pause := run.pause("first", approval)
	call(t, p.ApproveSession, &v1.ApproveSessionRequest{Key: "API-1"})
	run = run.by.claim()
	opened := hub.publish(run, "Adds it.")
	hub.publish(run, "A new description is no news.")
	for _, state := range []forge.State{forge.Closed, forge.Open, forge.Merged} {
		if state == forge.Merged {
			hub.Merge("api", 1)
		} else {
			hub.Edit("api", 1, func(pull *forgetest.PullRequest) { pull.State = state })
		}
		_, _ = run.by.BeginPush(t.Context(), &runnerv1.BeginPushRequest{Lease: run.GetLease(), Repository: "api", Commit: someCommit}) // it asks the forge
	}
	run.finish(succeeded)
	r.awaitDeliveries()

	heard := all.notifications()
	require.Equal(t, []string{
		"session.created", "run.queued", "run.started", "run.paused", "run.queued", "run.started", "pull_request.opened",
		"pull_request.closed", "session.ended", "pull_request.reopened", "pull_request.merged", "session.ended", "run.succeeded",
	}, each(heard, (*v1.Notification).GetType))
	assertProto(t, &v1.SessionChange{
		Organization: "acme", Project: "api", Key: "API-1", Sequence: 7, Title: "Add a health endpoint", Branch: run.GetBranch(), Blueprint: "plain", PullRequest: opened,
	}, heard[6].GetData())
	assertProto(t, pause, heard[3].GetData().GetPause())
	assert.Equal(t, []string{"session.created", "run.paused", "session.ended", "session.ended"}, each(some.notifications(), (*v1.Notification).GetType))
	assert.Empty(t, append(elsewhere.received(), theirs.received()...))

	assert.Equal(t, "/in/?key="+hidden, all.received()[0].RequestURI)
	assert.NotContains(t, strings.Join(r.rowsOf("acme"), ""), hidden)
	assert.Empty(t, column[string](r, "SELECT args::text FROM river_job WHERE args::text ILIKE '%health%'"))
}

func TestADeliveryIsRetriedUntilItIsTakenOrGivenUp(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	p.plainProject("api", remote)
	receivers := map[string]*hookReceiver{}
	for name, status := range map[string]int{"busy": http.StatusTooManyRequests, "gone": http.StatusGone, "moved": http.StatusTemporaryRedirect} {
		receivers[name] = p.notify(&v1.CreateNotifierRequest{Name: name, Types: []string{"session.created"}})
		receivers[name].refuses(status)
	}
	busy, gone, moved := receivers["busy"], receivers["gone"], receivers["moved"]
	deliveries := func(name string) []*v1.NotifierDelivery {
		return call(t, p.ListNotifierDeliveries, &v1.ListNotifierDeliveriesRequest{Name: name}).GetDeliveries()
	}
	p.create("Work")
	r.await("SELECT count(*) = 2 FROM river_job WHERE kind = 'notifier.deliver' AND scheduled_at > now() + interval '1 hour'")
	assert.Equal(t, "the receiver answered 429 Too Many Requests", deliveries("busy")[0].GetProblem())

	busy.answer.Store(nil)
	rotated := call(t, p.RotateNotifier, &v1.RotateNotifierRequest{Name: "busy"}).GetSecret()
	r.exec("UPDATE deliveries SET attempts = 8 WHERE problem LIKE '%307%'")
	r.exec("UPDATE river_job SET state = 'available', scheduled_at = now() WHERE finalized_at IS NULL AND state <> 'running'")
	r.awaitDeliveries()
	tries := busy.received()
	require.Len(t, tries, 2)
	assert.Equal(t, tries[0].body, tries[1].body)
	assert.Equal(t, slices.Repeat([]string{deliveries("busy")[0].GetId()}, 2), each(tries, func(r hookRequest) string { return r.Header.Get("Webhook-Id") }))
	assert.True(t, tries[1].signedWith(rotated) && tries[1].signedWith(busy.secret) && !tries[0].signedWith(rotated))
	assert.Equal(t, v1.DeliveryState_DELIVERY_STATE_DELIVERED, deliveries("busy")[0].GetState())
	assert.Equal(t, v1.DeliveryState_DELIVERY_STATE_FAILED, deliveries("moved")[0].GetState())
	assert.NotContains(t, each(moved.received(), func(r hookRequest) string { return r.RequestURI }), "/new")

	p.create("More")
	assert.Len(t, deliveries("gone"), 1, "it is disabled")
	refused(t, connect.CodeFailedPrecondition, "410 Gone", p.TestNotifier, &v1.TestNotifierRequest{Name: "gone"})
	gone.answer.Store(nil)
	assert.True(t, call(t, p.TestNotifier, &v1.TestNotifierRequest{Name: "gone"}).GetEnabled())
	p.create("Yet more")
	assert.Len(t, deliveries("gone"), 2)

	r.exec("UPDATE deliveries SET created_at = now() - interval '8 days' WHERE session_id = (SELECT id FROM sessions WHERE key = 'API-1')")
	r.addReplica()
	r.await("SELECT count(DISTINCT session_id) = 2 FROM deliveries")

	refused(t, connect.CodeInvalidArgument, "only the first owner", r.member("acme", "admin").CreateNotifier, &v1.CreateNotifierRequest{Name: "new", Url: r.url})
	refused(t, connect.CodeInvalidArgument, "run.failed", p.CreateNotifier, &v1.CreateNotifierRequest{Name: "new", Url: r.url, Types: []string{"run.fail"}})
	refused(t, connect.CodeInvalidArgument, "password", p.CreateNotifier, &v1.CreateNotifierRequest{Name: "new", Url: strings.Replace(r.url, "//", "//me:pw@", 1)})
	refused(t, connect.CodeAlreadyExists, "already named", p.CreateNotifier, &v1.CreateNotifierRequest{Name: "Busy", Url: r.url})
}

func TestReceiversThatHangHoldUpNoOtherOrganization(t *testing.T) {
	t.Parallel()
	r := start(t)
	p, other := r.found(controlplane.Founding{Name: "acme", Local: true}), r.found(controlplane.Founding{Name: "other", Local: true})
	p.plainProject("api", remote)
	other.plainProject("api", remote)
	var waiting atomic.Int32
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		p.notify(&v1.CreateNotifierRequest{Name: name}).answer.Store(new(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			waiting.Add(1)
			<-t.Context().Done()
		})))
	}
	quick := other.notify(&v1.CreateNotifierRequest{Name: "quick"})
	// That is more deliveries than a replica makes at once.
	call(t, p.CreateSessions, &v1.CreateSessionsRequest{Tasks: slices.Repeat([]*v1.CreateSessionRequest{{Task: "Work"}}, 21)})
	other.create("Work")
	eventually(t, func() bool { return len(quick.received()) == 2 && waiting.Load() >= 40 })
	assert.EqualValues(t, 40, waiting.Load())
}
