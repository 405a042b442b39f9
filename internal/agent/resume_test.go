package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

// interrupting ends the context as soon as a command prints anything.
type interrupting struct {
	box
	cancel func()
	output io.Writer
}

func (i interrupting) Shell(ctx context.Context, command string, timeout time.Duration, output io.Writer) (agent.Exit, error) {
	i.output = output
	return i.box.Shell(ctx, command, timeout, i)
}

func (i interrupting) Write(p []byte) (int, error) {
	defer i.cancel()
	return i.output.Write(p)
}

func TestResumeAfterAnInterruptedCall(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, modeltest.Sequence(
			turn(write("a", "<a> & \u2028"), read("a"), read("latin1")),
			turn(write("before", ""), shell("echo started; sleep 600"), write("after", ""), done.Calls[0]),
			done,
		))
		r.put("latin1", "caf\xe9")
		drained := errors.New("the Runner is draining")
		ctx, cancel := context.WithCancelCause(t.Context())
		r.config.Sandbox = interrupting{box: r.box, cancel: func() { cancel(drained) }}
		_, err := agent.Run(ctx, r.config, r.brief, nil)
		require.ErrorIs(t, err, drained)
		assert.False(t, r.exists("after"))

		r.brief.Task = "A prompt that a later release words differently."
		state := r.stored()
		_, err = agent.Run(t.Context(), r.config, r.brief, state)
		require.NoError(t, err)

		r.assertEachRequestExtendsTheLast()
		results := r.lastRequest().LastResults()
		require.Len(t, results, 4)
		assert.Contains(t, results[0].Text, "Created")
		assert.Contains(t, results[1].Text, "started\n[Interrupted")
		assert.Contains(t, results[2].Text, "Not run")
		assert.Contains(t, results[3].Text, "Not run")
		assert.Contains(t, r.lastRequest().LastText(), "resumed in a new sandbox")
		assert.Len(t, state.Messages, 5, "the caller's State is left as it was")
	})
}

func TestResumeFromEveryBoundary(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, modeltest.Sequence(
			turn(shell("echo a")), modeltest.Turn{Text: "Hm."}, modeltest.Turn{Calls: []model.Call{shell("echo b")}, CutOff: true}, done,
		))
		var states []agent.State
		r.config.Hooks.OnTurn = func(snapshot func() agent.State) { states = append(states, snapshot()) }
		r.finish()
		require.Len(t, states, 4)

		r.config.Hooks.OnTurn = nil
		for _, id := range []string{"scripted", "another-model"} {
			r.config.Model = id
			for _, state := range states {
				_, err := agent.Run(t.Context(), r.config, r.brief, &state)
				require.NoError(t, err)
			}
		}
		assert.Empty(t, r.server.Refusals())
	})
}

func TestResumeAfterAStalledModel(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	r := newRig(t, model.Responses, func(modeltest.Conversation) modeltest.Turn {
		if ctx.Err() == nil {
			cancel()
			return modeltest.Turn{Text: "Half a thought", Stall: true}
		}
		return done
	})
	_, err := agent.Run(ctx, r.config, r.brief, nil)
	require.ErrorIs(t, err, context.Canceled)

	// Being interrupted again and again adds nothing to the transcript.
	for range 3 {
		_, err = agent.Run(ctx, r.config, r.brief, r.stored())
		require.ErrorIs(t, err, context.Canceled)
	}
	assert.Len(t, r.stored().Messages, 2)

	_, err = agent.Run(t.Context(), r.config, r.brief, r.stored())
	require.NoError(t, err)
	r.assertEachRequestExtendsTheLast()
}

// The file is a released format: every later version must carry it on, so it never changes.
func TestResumeFromVersion1(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(t, err)
	var state agent.State
	require.NoError(t, json.Unmarshal(stored, &state))
	assert.JSONEq(t, string(stored), encode(state))

	r := play(t, done)
	_, err = agent.Run(t.Context(), r.config, r.brief, &state)
	require.NoError(t, err)
	assert.Equal(t, "An earlier system prompt.", r.lastRequest().System)
	assert.Len(t, r.lastRequest().Tools, 2)
	assert.Contains(t, r.lastRequest().LastResults()[0].Text, "Interrupted", "a call with no result is given one")
}

func TestResumeRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	r := play(t, done)
	_, err := agent.Run(t.Context(), r.config, r.brief, &agent.State{Version: 2})
	assert.ErrorContains(t, err, "upgrade the Runner")
	_, err = agent.Run(t.Context(), r.config, r.brief, &agent.State{Version: 1})
	assert.ErrorContains(t, err, "empty")
}
