package controlplane_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/seal"
	"github.com/devboxes/devboxes/internal/testenv"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestReplicasStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	r := prepare(t, testenv.Postgres(t))
	servers, errs := make([]*controlplane.Server, 4), make([]error, 4)
	var starting sync.WaitGroup
	for i := range servers {
		starting.Go(func() { servers[i], errs[i] = controlplane.Open(t.Context(), r.config) })
	}
	starting.Wait()

	r.replica = r.addReplica()
	r.owner("acme")
	for i, server := range servers {
		require.NoError(t, errs[i])
		token, err := server.OwnerToken(t.Context(), "ACME")
		server.Close()
		require.NoError(t, err)
		call(t, signIn(t, r.replica, token).GetOrganization, &v1.GetOrganizationRequest{})
	}
}

func TestOnlyTheFirstKeyStartsTheServer(t *testing.T) {
	t.Parallel()
	r := start(t)
	ours := furnish(t, r, "acme")
	r.stop()

	wrong := r.config
	for words, key := range map[string]seal.Key{"use the key that this database is encrypted with": seal.NewKey(), "no encryption key": {}} {
		wrong.Key = key
		_, err := controlplane.Open(t.Context(), wrong)
		assert.ErrorContains(t, err, words)
	}

	run := held{ours.run.Assignment, dial(t, r.addReplica(), ours.run.by.token)}
	assert.Equal(t, hidden+"code", run.bundle(), "a Run and its lease outlive a restart")
}

func TestABadDatabaseURLDoesNotShowItsPassword(t *testing.T) {
	t.Parallel()
	_, err := controlplane.Open(t.Context(), controlplane.Config{DatabaseURL: "postgres://devboxes:" + hidden + "@localhost:port/devboxes", Key: seal.NewKey()})
	require.ErrorContains(t, err, "read the database URL")
	assert.NotContains(t, err.Error(), hidden)
}

func TestOneConnectionIsEnough(t *testing.T) {
	t.Parallel()
	ours := furnish(t, start(t, withParameter("pool_max_conns", "1")), "acme")
	assert.EqualValues(t, 2, ours.owner.send(mark+"-1", "More"))
	ours.run.finish(succeeded)
}

func TestFounding(t *testing.T) {
	t.Parallel()
	r := start(t)
	got := call(t, r.found(controlplane.Founding{Name: "Acme", Owner: " reviewer@example.com\n"}).GetOrganization, &v1.GetOrganizationRequest{})
	assert.Equal(t, "acme", got.GetOrganization().GetName())
	assert.Equal(t, "reviewer@example.com", got.GetPerson())
	assert.Equal(t, v1.Role_ROLE_OWNER, got.GetRole())

	_, err := r.CreateOrganization(t.Context(), controlplane.Founding{Name: "ACME"})
	require.ErrorIs(t, err, controlplane.ErrExists)
	for _, name := range []string{"", "two words", "-flag", "line\n", strings.Repeat("a", 41)} {
		_, err := r.CreateOrganization(t.Context(), controlplane.Founding{Name: name})
		assert.ErrorContains(t, err, "1 to 40 letters", name)
	}
	for _, owner := range []string{"a\x00b", "a\nb", "\xff", strings.Repeat("a", 201)} {
		_, err := r.CreateOrganization(t.Context(), controlplane.Founding{Name: "other", Owner: owner})
		assert.ErrorContains(t, err, "owner's name", owner)
	}
	_, err = r.OwnerToken(t.Context(), "other")
	assert.ErrorContains(t, err, `no Organization is named "other"`)
}

func TestReadiness(t *testing.T) {
	t.Parallel()
	var ready atomic.Bool
	r := start(t, func(c *controlplane.Config) { c.Ready = ready.Load })
	status := func(path string) int {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+path, nil)
		require.NoError(t, err)
		res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
		require.NoError(t, err)
		defer res.Body.Close()
		return res.StatusCode
	}
	assert.Equal(t, http.StatusOK, status("/healthz"))
	assert.Equal(t, http.StatusServiceUnavailable, status("/readyz"))
	ready.Store(true)
	assert.Equal(t, http.StatusOK, status("/readyz"))
}

// It is not parallel, so that every new goroutine is its own.
func TestStoppingEndsEveryStreamAndGoroutine(t *testing.T) {
	r := prepare(t, testenv.Postgres(t))
	r.exec("SELECT")
	hub := startGitHub(t)
	before := goleak.IgnoreCurrent()

	r.replica = r.addReplica()
	p, run := hub.begin(r)
	hub.publish(run, "A summary")
	listening := run.by.listen(&runnerv1.ListenRequest{})
	following := call(t, p.StreamEvents, &v1.StreamEventsRequest{Key: run.GetSessionKey(), Follow: true})
	require.True(t, following.Receive())

	r.stop()
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(endOf(following)), "a follower is told to try another replica")
	assert.Error(t, endOf(listening))
	<-run.by.conn.Done()
	following.Close()
	listening.Close()

	goleak.VerifyNone(t, before)
	assert.Equal(t, []bool{false}, column[bool](r, "SELECT online_until IS NOT NULL FROM runners"))
	assert.Equal(t, []string{"running"}, column[string](r, "SELECT state::text FROM runs"), "the Run keeps its lease")
}

func TestStoppingBeforeServingIsNoError(t *testing.T) {
	t.Parallel()
	r := prepare(t, testenv.Postgres(t))
	server, err := controlplane.Open(t.Context(), r.config)
	require.NoError(t, err)
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NoError(t, server.Serve(ctx, loopback(t)))
}
