package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

func TestAStepFromTaskToReport(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, modeltest.Sequence(
			modeltest.Turn{Reasoning: "Look first.", Text: "Reading.", Calls: []model.Call{read("greet.sh"), shell("ls\nexit")}},
			turn(write("tests/greet.sh", `test "$(sh greet.sh)" = Hello`), shell("sh tests/greet.sh")),
			turn(edit("greet.sh", "Helo", "Hello"), shell("sh tests/greet.sh")),
			turn(call("finish", args{"outcome": "done", "title": "Fix the\ngreeting", "summary": "It was misspelt.", "commit_message": "Fix a typo\n"})),
		))
		r.put("greet.sh", "echo Helo\n")

		assert.Equal(t, agent.Report{
			Outcome: blueprint.Done, Title: "Fix the greeting", Summary: "It was misspelt.", CommitMessage: "Fix a typo",
		}, r.finish())
		assert.Equal(t, "echo Hello\n", r.get("greet.sh"))
		r.assertEachRequestExtendsTheLast()

		var log []string
		for i, call := range r.calls {
			require.Equal(t, call.ID, r.results[i].ID)
			log = append(log, fmt.Sprintf("%s %s: %q %t", call.Tool, call.Detail, r.results[i].Text, r.results[i].Failed))
		}
		assert.Equal(t, []string{
			`read greet.sh: "1\techo Helo\n" false`,
			`shell ls exit: "greet.sh" false`,
			`write tests/greet.sh: "Created tests/greet.sh (29 bytes)." false`,
			`shell sh tests/greet.sh: "[Exit status 1]" true`,
			`edit greet.sh: "Edited greet.sh at line 1." false`,
			`shell sh tests/greet.sh: "[Exit status 0, no output]" false`,
			`finish done: "Finished." false`,
		}, log)

		require.Len(t, r.replies, 4)
		assert.Equal(t, "Reading.", r.replies[0].Text)
		assert.Equal(t, "Look first.", r.replies[0].Reasoning)
		assert.Positive(t, r.replies[3].Tokens.CacheRead)
		assert.Nil(t, r.replies[0].Cost, "an unpriced model has no cost, not a cost of nothing")
	})
}

func TestHooksAndMaskAreOptional(t *testing.T) {
	t.Parallel()
	r := play(t, turn(shell("true")), done)
	r.config.Hooks = agent.Hooks{}
	assert.Equal(t, blueprint.Done, r.finish().Outcome)
}

func TestACutOffTurnIsNeverRun(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		cut := turn(shell("touch whole"), write("half", strings.Repeat("text ", 100)))
		cut.CutOff = true
		r := newRig(t, api, modeltest.Sequence(cut, modeltest.Turn{Reasoning: "Long thoughts.", CutOff: true}, done))
		r.finish()

		assert.False(t, r.exists("whole"))
		assert.False(t, r.exists("half"))
		told := r.server.Requests()[1]
		assert.Len(t, told.LastResults(), 2)
		assert.Contains(t, told.LastText(), "reached the output limit")
		r.assertEachRequestExtendsTheLast()
	})
}

func TestMistakesAreCorrectedOnlySoOften(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		turn     modeltest.Turn
		requests int
		message  string
	}{
		"cut off":    {modeltest.Turn{Text: "A long story", CutOff: true}, 4, "cut off at the output limit"},
		"no call":    {modeltest.Turn{Text: "Shall I go on?"}, 4, "called no tool"},
		"empty turn": {modeltest.Turn{}, 4, "called no tool"},
		"bad finish": {turn(call("finish", args{"outcome": "splendid"})), 4, "could not finish properly"},
		"repetition": {turn(shell("false")), 7, "kept repeating"},
		"bad call":   {turn(modeltest.Call("shell", `{"command": `)), 7, "kept repeating"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEveryAPI(t, func(t *testing.T, api model.API) {
				r := newRig(t, api, modeltest.Sequence(c.turn))
				_, err := r.run()
				require.ErrorIs(t, err, agent.ErrStuck)
				assert.ErrorContains(t, err, c.message)
				assert.Len(t, r.server.Requests(), c.requests)
			})
		})
	}
}

func TestProgressForgivesEarlierMistakes(t *testing.T) {
	t.Parallel()
	var turns []modeltest.Turn
	for i := range 5 {
		turns = append(turns, modeltest.Turn{Text: "Next?"}, modeltest.Turn{Text: "Well", CutOff: true}, turn(shell(fmt.Sprint("echo ", i))))
	}
	r := play(t, append(turns, done)...)
	r.finish()
	assert.Contains(t, r.server.Requests()[1].LastText(), "call finish")
}

func TestRepetitionIsWarnedOfFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, model.Messages, func(c modeltest.Conversation) modeltest.Turn {
		if strings.Contains(c.LastText(), "repeated earlier calls") {
			return done
		}
		return turn(shell(fmt.Sprint("echo ", c.Turn()%3)))
	})
	r.finish()
	assert.Len(t, r.server.Requests(), 7, "three new turns, three repeats, and the finish")
	assert.Equal(t, 1, r.noticed("repeating itself"))
}

func TestWaitingIsNotRepetition(t *testing.T) {
	t.Parallel()
	for name, cycle := range map[string][]modeltest.Turn{
		"polling with a sleep":       {turn(shell("sleep 0.01; test -e ready"))},
		"sleeping between polls":     {turn(shell("sleep 0.01")), turn(read("log"))},
		"the same call, new results": {turn(shell("echo x >> log; wc -l log"))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := play(t, append(slices.Repeat(cycle, 8), done)...)
			r.finish()
			assert.Empty(t, r.notices)
		})
	}
}

func TestProviderFailures(t *testing.T) {
	t.Parallel()
	t.Run("a dropped stream is retried, and runs nothing twice", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, model.Messages, func(c modeltest.Conversation) modeltest.Turn {
			next := modeltest.Sequence(turn(shell("echo once >> log")), done)(c)
			next.Drop = c.Attempt == 0
			return next
		})
		r.finish()
		assert.Equal(t, "once\n", r.get("log"))
		assert.Equal(t, 2, r.noticed("tried again"))
	})
	t.Run("a lasting error ends the step", func(t *testing.T) {
		t.Parallel()
		_, err := play(t, modeltest.Turn{Error: &modeltest.Error{Status: http.StatusBadRequest, Message: "No such thing."}}).run()
		assert.ErrorContains(t, err, "No such thing")
	})
	t.Run("a refusal runs nothing, and is still counted", func(t *testing.T) {
		t.Parallel()
		r := play(t, modeltest.Turn{Calls: []model.Call{shell("touch ran")}, Refuse: true})
		_, err := r.run()
		require.ErrorIs(t, err, agent.ErrRefused)
		assert.False(t, r.exists("ran"))
		assert.Len(t, r.replies, 1)
	})
}

func TestALostSandboxEndsTheStep(t *testing.T) {
	t.Parallel()
	for _, call := range []model.Call{shell("true"), read("a"), write("a", "b"), edit("a", "b", "c")} {
		r := play(t, turn(call), done)
		require.NoError(t, r.box.Close())
		_, err := r.run()
		require.ErrorIs(t, err, sandbox.ErrClosed, call.Name)
		assert.Len(t, r.server.Requests(), 1, "nothing more is spent")
	}
}

func TestSecretsReachNeitherTheModelNorTheLog(t *testing.T) {
	t.Parallel()
	const secret = "first-half-7f3a\nsecond-half-9c1e"
	const config = "port = 80\nkey = " + secret + "\n"
	r := play(t,
		turn(shell("cat config"), read("config"), call("read", args{"path": "config", "offset": 3})),
		turn(edit("config", "port =  80\nkey\nand\nmore", "x"), write("config", "port = 81\n")),
		turn(edit("config", "port = 80", "port = 81")),
		done,
	)
	r.put("config", config)
	r.brief.Task = "Use the key " + secret
	r.brief.EarlierSteps = []agent.EarlierStep{{Name: "test", Outcome: blueprint.Failed, Output: secret}}
	// This knows only the whole secret, so it misses any that is cut or numbered first.
	r.config.Mask = strings.NewReplacer(secret, "***").Replace
	r.finish()

	assert.Equal(t, strings.Replace(config, "80", "81", 1), r.get("config"), "edit works on the real file")
	assert.Contains(t, r.results[4].Text, "holds a secret")
	for _, seen := range []string{string(r.lastRequest().Body), encode(r.results), encode(r.snapshot())} {
		assert.Contains(t, seen, "port = 80")
		assert.NotContains(t, seen, "half-7f3a")
		assert.NotContains(t, seen, "half-9c1e")
	}
}

func TestWhatTheModelSaysIsMaskedToo(t *testing.T) {
	t.Parallel()
	const secret = "sk-guessed-7f3a"
	r := play(t,
		modeltest.Turn{Text: secret, Reasoning: secret, Calls: []model.Call{shell(": " + strings.Repeat("x", 185) + secret)}},
		turn(call("finish", args{"summary": secret, "title": secret, "commit_message": secret, "results": args{"keys": []string{secret}}})),
	)
	r.brief.Results = []blueprint.Result{{Name: "keys", List: true}}
	r.config.Mask = mask.New(secret).String
	assert.NotContains(t, encode([]any{r.finish(), r.replies, r.calls}), "sk-guess")
}
