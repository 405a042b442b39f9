package controlplane_test

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/egress"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/relay"
)

// firewalled keeps a replica from loopback, where the stand-ins are.
func firewalled(c *controlplane.Config) { c.Egress = egress.Policy{} }

var listeningLocally = &runnerv1.ListenRequest{AllowLocal: true}

// relayCalls makes the Runner's calls as the real one does, until stop has returned.
func (n *runner) relayCalls() (stop func()) {
	n.t.Helper()
	ctx, cancel := context.WithCancel(n.t.Context())
	stream, err := n.Listen(ctx, listeningLocally)
	require.NoError(n.t, err)
	require.True(n.t, stream.Receive(), stream.Err())
	calls := relay.New(n, egress.Policy{Local: true}, relay.Bounds{Check: func(string) error { return nil }}, slog.New(slog.DiscardHandler))
	var listening sync.WaitGroup
	listening.Go(func() {
		defer calls.Close()
		for stream.Receive() {
			if call := stream.Msg().GetCall(); call != nil {
				calls.Start(ctx, call)
			}
		}
	})
	stop = func() { cancel(); listening.Wait() }
	n.t.Cleanup(stop)
	return stop
}

// behindFirewall founds an Organization whose Project api is on a GitHub that only Runners reach.
func (g *gitHub) behindFirewall(r *rig) *person {
	g.t.Helper()
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	call(g.t, p.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITHUB, Url: g.front, ThroughRunner: true}, Token: g.Token})
	p.plainProject("api", g.front+"/acme/api")
	return p
}

// reading asks for a Workspace, which reads the repository's files through the forge's API.
func (p *person) reading(ctx context.Context, project string) <-chan error {
	done := make(chan error, 1)
	go func() {
		res, err := p.ProposeWorkspace(ctx, &v1.ProposeWorkspaceRequest{Project: project})
		if _, why, unread := strings.Cut(strings.Join(res.GetNotes(), "\n"), "Nothing is proposed: "); unread {
			err = errors.New(why)
		}
		done <- err
	}()
	return done
}

func (l listener) nextCall() *runnerv1.ForgeCall {
	l.t.Helper()
	return l.await(func(m *runnerv1.ListenResponse) bool { return m.GetCall() != nil }).GetCall()
}

func (n *runner) refuse(c *runnerv1.ForgeCall, words string) {
	n.t.Helper()
	call(n.t, n.RelayAnswer, &runnerv1.RelayAnswerRequest{Id: c.GetId(), Outcome: &runnerv1.RelayAnswerRequest_Refusal{Refusal: words}})
}

func TestAForgeBehindAFirewallIsReachedThroughARunnerOnAnotherReplica(t *testing.T) {
	t.Parallel()
	r, g := start(t, firewalled), startGitHub(t)
	p := g.behindFirewall(r)
	assert.ErrorContains(t, <-p.reading(t.Context(), "api"), "no Runner is online")

	other := r.addReplica(firewalled)
	stop := dial(t, other, call(t, p.CreateRunner, &v1.CreateRunnerRequest{Name: "inside"}).GetToken()).relayCalls()
	require.NoError(t, <-p.reading(t.Context(), "api"))

	run := p.startLocalRun()
	stop()
	r.await("SELECT bool_and(online_until IS NULL) FROM runners")
	proposal := g.push(run, "api", "Done.")
	waiting := call(t, run.by.Propose, proposal)
	assert.True(t, waiting.GetPending(), "it is worth asking again")
	assert.Contains(t, waiting.GetProblem(), "no Runner is online")

	run.by.relayCalls()
	opened := run.settle(proposal).GetPullRequest()
	assert.Equal(t, g.only().URL, opened.GetUrl())
}

func TestARunnerAnswersOnlyTheCallsSentToIt(t *testing.T) {
	t.Parallel()
	r, g := start(t, firewalled), startGitHub(t)
	p := g.behindFirewall(r)
	chosen, idle, foreign := p.runner("chosen"), p.runner("idle"), r.owner("other").runner("chosen")
	stream := chosen.listen(listeningLocally)
	done := p.reading(t.Context(), "api")
	sent := stream.nextCall()
	assert.Equal(t, "Bearer "+g.Token, sent.GetHeaders()["Authorization"])

	idle.refuse(sent, "from an idle Runner")
	foreign.refuse(sent, "from another Organization")
	assert.Equal(t, []bool{true}, column[bool](r, "SELECT sealed_answer IS NULL FROM forge_calls"))
	assert.NotContains(t, r.dump(), hex.EncodeToString([]byte(g.Token)))

	// A Runner that connects again is not sent it twice.
	stream = chosen.listen(listeningLocally)
	chosen.refuse(sent, "its own\nwords")
	assert.ErrorContains(t, <-done, `the Runner "chosen" refused a call to `+g.front+": its own words")
	assert.Empty(t, column[string](r, "SELECT id::text FROM forge_calls"))

	done = p.reading(t.Context(), "api")
	next := stream.nextCall()
	assert.NotEqual(t, sent.GetId(), next.GetId())
	call(t, chosen.RelayAnswer, &runnerv1.RelayAnswerRequest{Id: next.GetId(), Outcome: &runnerv1.RelayAnswerRequest_Answer{Answer: &runnerv1.ForgeAnswer{
		Status: http.StatusFound, Headers: map[string]string{"Location": startGitHub(t).URL + "/api/v3/user"},
	}}})
	assert.ErrorContains(t, <-done, "not carried to another origin")
}

func TestCallsGoToTheRunnerThatIsNamed(t *testing.T) {
	t.Parallel()
	r, g := start(t, firewalled), startGitHub(t)
	p := g.behindFirewall(r)
	g.CreateRepository("Web", true, map[string]string{"README.md": "web"})
	p.runner("other").relayCalls()
	named := p.runner("named")
	p.project(&v1.Project{Name: "web", Blueprint: "plain", Runner: "named", Repositories: repositories(g.front + "/acme/Web.git")})
	require.NoError(t, <-p.reading(t.Context(), "api"))
	assert.ErrorContains(t, <-p.reading(t.Context(), "web"), `the Runner "named" is not online`)

	adding := &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITHUB, Url: g.front, Runner: "absent"}, Token: g.Token}
	refused(t, connect.CodeNotFound, "runner list", p.AddForge, adding)
	adding.Forge.Runner = " Named"
	assert.True(t, call(t, p.AddForge, adding).GetForge().GetThroughRunner())
	assert.ErrorContains(t, <-p.reading(t.Context(), "api"), `the Runner "named" is not online`)

	named.relayCalls()
	require.NoError(t, <-p.reading(t.Context(), "web"))
}

func TestCallsAreBoundedAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	r, g := start(t, firewalled), startGitHub(t)
	p := g.behindFirewall(r)
	silent := p.runner("silent")
	stream := silent.listen(listeningLocally)
	ctx, giveUp := context.WithCancel(t.Context())
	p.reading(ctx, "api")
	stream.nextCall()

	// As a replica that died would leave them.
	r.exec(`INSERT INTO forge_calls (id, organization_id, runner_id, sealed_call, sent, expires_at)
		SELECT gen_random_uuid(), organization_id, runner_id, '', true, now() + interval '1 hour' FROM forge_calls, generate_series(2, $1)`, runnerv1.MaxForgeCalls)
	assert.ErrorContains(t, <-p.reading(t.Context(), "api"), "already has 64 calls")
	giveUp()
	r.await("SELECT count(*) = $1 FROM forge_calls", runnerv1.MaxForgeCalls-1)

	r.exec("UPDATE forge_calls SET expires_at = now()")
	silent.listen(listeningLocally)
	r.await("SELECT count(*) = 0 FROM forge_calls")
}
