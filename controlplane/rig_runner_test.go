package controlplane_test

import (
	"context"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/tunnel"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// runner plays a Runner by hand, over a real tunnel.
type runner struct {
	runnerv1connect.DispatchServiceClient
	t     *testing.T
	conn  *tunnel.Conn
	token string
}

// runner creates a Runner and connects it to the person's replica.
func (p *person) runner(name string) *runner {
	p.t.Helper()
	return dial(p.t, p.at, call(p.t, p.CreateRunner, &v1.CreateRunnerRequest{Name: name}).GetToken())
}

func dial(t *testing.T, at *replica, token string) *runner {
	t.Helper()
	conn, err := tunnel.Dial(t.Context(), at.url, token)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return (&runner{t: t, conn: conn}).as(token)
}

// as uses the same tunnel with another token.
func (n *runner) as(token string) *runner {
	return &runner{runnerv1connect.NewDispatchServiceClient(bearer{n.conn, token}, "http://tunnel"), n.t, n.conn, token}
}

// listener is an open Listen stream, past its first message.
type listener struct {
	*connect.ServerStreamForClient[runnerv1.ListenResponse]
	t *testing.T
}

func (n *runner) listen(req *runnerv1.ListenRequest) listener {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	n.t.Cleanup(cancel)
	stream, err := n.Listen(ctx, req)
	require.NoError(n.t, err)
	require.True(n.t, stream.Receive(), stream.Err())
	require.True(n.t, stream.Msg().GetWork(), "the first message always says to claim")
	return listener{stream, n.t}
}

func (l listener) await(wanted func(*runnerv1.ListenResponse) bool) *runnerv1.ListenResponse {
	l.t.Helper()
	for l.Receive() {
		if wanted(l.Msg()) {
			return l.Msg()
		}
	}
	require.FailNow(l.t, "the stream ended", l.Err())
	return nil
}

// held is a claimed Run.
type held struct {
	*runnerv1.Assignment
	by *runner
}

// claim takes a Run, and there must be one.
func (n *runner) claim() held {
	n.t.Helper()
	assignment := call(n.t, n.Claim, &runnerv1.ClaimRequest{}).GetAssignment()
	require.NotNil(n.t, assignment, "there was no Run to claim")
	return held{assignment, n}
}

func (n *runner) findsNothing() {
	n.t.Helper()
	require.Nil(n.t, call(n.t, n.Claim, &runnerv1.ClaimRequest{}).GetAssignment())
}

func (h held) append(offset int64, events ...*v1.Event) {
	h.by.t.Helper()
	call(h.by.t, h.by.AppendEvents, &runnerv1.AppendEventsRequest{Lease: h.GetLease(), Offset: offset, Events: events})
}

func (h held) finish(state v1.RunState) {
	h.by.t.Helper()
	call(h.by.t, h.by.Finish, &runnerv1.FinishRequest{Lease: h.GetLease(), State: state})
}

// saving is a checkpoint whose bundle and diff are both that text.
func saving(lease *runnerv1.Lease, number int64, text string) *runnerv1.SaveCheckpointRequest {
	return &runnerv1.SaveCheckpointRequest{
		Lease: lease, Number: number, Diffs: []*v1.Diff{{Repository: "api", Patch: []byte(text)}},
		Checkpoint: &runnerv1.Checkpoint{Repositories: []*runnerv1.RepositoryState{{Name: "api", Bundle: []byte(text)}}},
	}
}

func (h held) save(number int64, text string) {
	h.by.t.Helper()
	call(h.by.t, h.by.SaveCheckpoint, saving(h.GetLease(), number, text))
}

// bundle returns the text that was saved.
func (h held) bundle() string {
	h.by.t.Helper()
	saved := call(h.by.t, h.by.LoadCheckpoint, &runnerv1.LoadCheckpointRequest{Lease: h.GetLease()}).GetCheckpoint().GetRepositories()
	require.Len(h.by.t, saved, 1)
	return string(saved[0].GetBundle())
}

// own returns the messages that started the Run.
func own(a *runnerv1.Assignment) (texts []string) {
	for _, message := range a.GetMessages() {
		if message.GetRun() == a.GetRun() {
			texts = append(texts, message.GetText())
		}
	}
	return texts
}

func output(texts ...string) []*v1.Event {
	return each(texts, func(text string) *v1.Event { return &v1.Event{Kind: &v1.Event_Output{Output: &v1.Output{Text: text}}} })
}

func turn(step, model string, usage *v1.Usage) *v1.Event {
	return &v1.Event{Step: step, Kind: &v1.Event_AgentTurn{AgentTurn: &v1.AgentTurn{Model: model, Usage: usage}}}
}
