package agent_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func asksForHandover(c modeltest.Conversation) bool {
	return strings.Contains(c.LastText(), "This conversation is nearly full")
}

// verbose fills the window for some turns and then finishes. It gives handover when asked for one.
func verbose(turns int64, handover modeltest.Turn) modeltest.Script {
	var n atomic.Int64
	return func(c modeltest.Conversation) modeltest.Turn {
		switch {
		case asksForHandover(c):
			return handover
		case n.Add(1) > turns:
			return done
		}
		return turn(shell(fmt.Sprintf("seq %d 99999", n.Load())))
	}
}

func TestCompactionComesBeforeTheWindowIsFull(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, verbose(20, modeltest.Turn{Text: "The cause is in greet.sh."}), modeltest.WithWindow(32_000))
		r.config.Window = 32_000
		r.finish()

		requests, fresh := r.server.Requests(), 0
		for i, request := range requests[1:] {
			if !asksForHandover(requests[i]) {
				assert.True(t, request.Extends(requests[i]), "request %d", i+2)
				continue
			}
			fresh++
			require.Len(t, request.Messages, 1)
			assert.Equal(t, requests[0].System, request.System)
			assert.True(t, strings.HasPrefix(request.Task(), requests[0].Task()), "the brief is kept")
			assert.Equal(t, 1, strings.Count(request.Task(), "The cause is in greet.sh."))
		}
		assert.Equal(t, 2, fresh)
		assert.Equal(t, fresh, r.noticed("Compacting"))
		assert.Len(t, r.replies, len(requests), "handovers are paid for, so they are counted")
	})
}

func TestAnUnknownWindowIsLearntFromOverflows(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, verbose(30, modeltest.Turn{Text: "Notes."}), modeltest.WithWindow(24_000))
		_, err := r.run()
		require.NoError(t, err)

		// The first request for a handover overflowed too, so a list of calls stood in for it.
		assert.Contains(t, r.server.Requests()[3].Task(), "- shell: seq 1 99999\n- shell: seq 2 99999")
		assert.Positive(t, r.noticed("could not summarize"))
		assert.Contains(t, r.lastRequest().Task(), "<notes>\nNotes.\n</notes>", "later compactions came in time")
	})
}

func TestAModelThatWritesNoHandover(t *testing.T) {
	t.Parallel()
	for name, handover := range map[string]modeltest.Turn{
		"silent":  {},
		"refuses": {Text: "No.", Refuse: true},
		"calls":   {Text: "Let me check.", Calls: []model.Call{shell("touch ran")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, model.Messages, verbose(20, handover))
			r.config.Window = 32_000
			r.finish()
			assert.Equal(t, 2, r.noticed("could not summarize"))
			assert.Contains(t, r.lastRequest().Task(), "- shell: seq 1 99999", "the first list outlives the second compaction")
			assert.False(t, r.exists("ran"))
		})
	}
}

func TestABriefThatCannotFitFailsSoon(t *testing.T) {
	t.Parallel()
	r := newRig(t, model.Chat, modeltest.Sequence(done), modeltest.WithWindow(1000))
	_, err := r.run()
	require.ErrorIs(t, err, model.ErrOverflow)
	assert.ErrorContains(t, err, "larger context window")
	assert.Len(t, r.server.Refusals(), 4)
}

func TestALargeBriefIsNotCompactedEveryTurn(t *testing.T) {
	t.Parallel()
	r := play(t, turn(shell("echo a")), turn(shell("echo b")), done)
	r.config.Window, r.brief.Task = 32_000, strings.Repeat("word ", 19_000)
	r.finish()
	assert.Empty(t, r.notices)
}

func TestCompactionsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, model.Messages, verbose(1000, modeltest.Turn{Text: "Notes."}))
	r.config.Window = 6000
	_, err := r.run()
	require.ErrorIs(t, err, agent.ErrStuck)
	assert.Equal(t, 20, r.noticed("Compacting"))
	assert.Equal(t, 20, r.stored().Compactions, "and the count outlives a resume")
}

func TestOneTurnCannotFloodTheWindow(t *testing.T) {
	t.Parallel()
	for command, ran := range map[string]int{"seq 99999": 4, "true": 50} {
		calls := make([]model.Call, 60)
		for i := range calls {
			calls[i] = shell(command)
		}
		r := play(t, turn(calls...), done)
		r.finish()
		results := r.lastRequest().LastResults()
		require.Len(t, results, 60)
		assert.False(t, results[2].Failed)
		assert.Contains(t, results[ran].Text, "too many calls or returned too much")
	}
}
