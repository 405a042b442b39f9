package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

var errPaused = errors.New("waiting for a person")

func ask(question string) model.Call { return call("ask", args{"question": question}) }

// person performs every action at once, except a question that they have yet to answer.
type person struct {
	answers map[string]string
	heard   []agent.Action
}

func (r *rig) offer(actions ...string) *person {
	p := &person{answers: map[string]string{}}
	r.brief.Actions = actions
	r.config.Act = func(_ context.Context, action agent.Action) (agent.ActionResult, error) {
		p.heard = append(p.heard, action)
		answer, answered := p.answers[action.Text]
		if action.Name == "ask" && !answered {
			return agent.ActionResult{}, errPaused
		}
		return agent.ActionResult{Text: answer}, nil
	}
	return p
}

func (r *rig) resume() (agent.Report, error) {
	return agent.Run(r.t.Context(), r.config, r.brief, r.stored())
}

func TestAPausedTurnCarriesOnFromItsAction(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, modeltest.Sequence(turn(
			shell("echo before | tee -a log"), call("record", args{"kind": " Decision", "text": "Use UTC.\r\n"}),
			ask("Which zone?"), shell("echo between | tee -a log"), ask("Which format?"), shell("echo after | tee -a log"),
		), done))
		p := r.offer("ask", "record")
		_, err := r.run()
		require.ErrorIs(t, err, errPaused)
		_, err = r.resume()
		require.ErrorIs(t, err, errPaused, "it waits for as long as there is no answer")
		assert.Equal(t, "before\n", r.get("log"))

		p.answers["Which zone?"] = "UTC"
		r.config.Mask = strings.NewReplacer("zone", "***").Replace
		_, err = r.resume()
		require.ErrorIs(t, err, errPaused)
		p.answers["Which format?"] = "ISO"
		_, err = r.resume()
		require.NoError(t, err)

		zone, format := agent.Action{Name: "ask", Text: "Which zone?"}, agent.Action{Name: "ask", Text: "Which format?"}
		assert.Equal(t, []agent.Action{{Name: "record", Kind: "decision", Text: "Use UTC."}, zone, zone, zone, format, format}, p.heard)
		assert.Equal(t, "before\nbetween\nafter\n", r.get("log"))
		var told []string
		for _, result := range r.lastRequest().LastResults() {
			told = append(told, result.Text)
		}
		assert.Equal(t, []string{"before", "Done.", "UTC", "between", "ISO", "after"}, told)
		assert.Len(t, r.results, 7, "each result is logged once")
		assert.Len(t, r.server.Requests(), 2, "waiting costs no model call")
		assert.Empty(t, r.server.Refusals())
		assert.Contains(t, r.lastRequest().LastText(), "resumed in a new sandbox")
		r.assertEachRequestExtendsTheLast()
	})
}

func TestAnInterruptionKeepsAQuestionOpen(t *testing.T) {
	t.Parallel()
	r := play(t, turn(ask("Which zone?")), done)
	p := r.offer("ask")
	_, err := r.run()
	require.ErrorIs(t, err, errPaused)
	paused := r.stored()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = agent.Run(ctx, r.config, r.brief, paused)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, paused, r.stored())
	assert.Len(t, p.heard, 1)
}

func TestNobodyFinishesBeforeReadingTheAnswer(t *testing.T) {
	t.Parallel()
	r := play(t, turn(call("finish", args{"summary": "A guess."}), ask("Which zone?")), done)
	p := r.offer("ask")
	_, err := r.run()
	require.ErrorIs(t, err, errPaused)
	p.answers["Which zone?"] = "UTC"
	report, err := r.resume()
	require.NoError(t, err)
	assert.Equal(t, "Done.", report.Summary)
	results := r.lastRequest().LastResults()
	assert.Contains(t, results[0].Text, "Read the answer")
	assert.Equal(t, "UTC", results[1].Text)
}

// The file is a released format: every later version must carry it on, so it never changes.
func TestResumeFromAPendingVersion1(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/state-v1-pending.json")
	require.NoError(t, err)
	var state agent.State
	require.NoError(t, json.Unmarshal(stored, &state))
	assert.JSONEq(t, string(stored), encode(state))

	r := play(t, done)
	r.offer("ask").answers["Which language?"] = "French"
	_, err = agent.Run(t.Context(), r.config, r.brief, &state)
	require.NoError(t, err)
	assert.Equal(t, "French", r.lastRequest().LastResults()[1].Text)

	state.Pending.Results = make([]model.Result, 2)
	_, err = agent.Run(t.Context(), r.config, r.brief, &state)
	assert.ErrorContains(t, err, "a call that it does not hold")
}

func TestOnlyOfferedAndWellFormedActionsAreTaken(t *testing.T) {
	t.Parallel()
	r := play(t, turn(
		call("comment", args{"text": "Hello."}), call("sentry.resolve", args{}), ask(" "), ask(strings.Repeat("é", 4001)),
		call("ask", args{"text": "Which?"}), call("record", args{"kind": "musing", "text": "Hm."}),
	), done)
	p := r.offer("ask", "record", "sentry.resolve")
	r.finish()
	assert.Empty(t, p.heard)
	assert.Len(t, r.lastRequest().Tools, 7)
	for i, message := range []string{
		"The tools are shell, read, edit, write, ask, record and finish.", "There is no tool", "and has 0", "from 1 to 4000 characters",
		`"question" is missing`, "one of: decision, alternative, mistake, correction",
	} {
		assert.Contains(t, r.lastRequest().LastResults()[i].Text, message)
	}
}

func TestAnActionIsMaskedAndMayBeRefused(t *testing.T) {
	t.Parallel()
	r := play(t, turn(call("comment", args{"text": "The key is hunter2."}), call("finish", args{"summary": "Posted."})), done)
	r.brief.Actions, r.config.Mask = []string{"comment"}, strings.NewReplacer("hunter2", "***").Replace
	r.config.Act = func(_ context.Context, action agent.Action) (agent.ActionResult, error) {
		assert.Equal(t, agent.Action{Name: "comment", Text: "The key is ***."}, action)
		return agent.ActionResult{Text: "Rejected, for showing hunter2.", Failed: true}, nil
	}
	assert.Equal(t, "Done.", r.finish().Summary)
	assert.Equal(t, "Rejected, for showing ***.", r.lastRequest().LastResults()[0].Text)
	assert.Equal(t, "The key is ***.", r.calls[0].Detail)
}
