package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/internal/usage"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// harness is how a scripted model works through one of the real programs.
type harness struct {
	name, provider, api string
	// shell runs a command, edit turns "hello" in README.md into "goodbye", and report ends the step.
	shell, report func(string) modeltest.Turn
	edit          []modeltest.Turn
	// search is a command that asks the door for a provider's own tool.
	search string
}

func reasonedCall(tool, input string) modeltest.Turn {
	return modeltest.Turn{Reasoning: "Next, " + tool, Calls: []model.Call{modeltest.Call(tool, input)}}
}

var claudeCode = harness{
	name: blueprint.ClaudeCode, provider: "anthropic", api: "messages",
	shell: func(command string) modeltest.Turn { return reasonedCall("Bash", `{"command": `+quoted(command)+`}`) },
	edit: []modeltest.Turn{
		reasonedCall("Read", `{"file_path": "/workspace/api/README.md"}`),
		reasonedCall("Edit", `{"file_path": "/workspace/api/README.md", "old_string": "hello", "new_string": "goodbye"}`),
	},
	report: func(report string) modeltest.Turn { return reasonedCall("StructuredOutput", report) },
	search: `wget -O- --post-data '{"tools": [{"type": "web_search_20250305", "name": "web_search"}]}' $ANTHROPIC_BASE_URL/v1/messages`,
}

var codex = harness{
	name: blueprint.Codex, provider: "openai", api: "responses",
	shell: func(command string) modeltest.Turn {
		return reasonedCall("exec", `text(await tools.exec_command({cmd: `+quoted(command)+`, yield_time_ms: 30000}))`)
	},
	edit: []modeltest.Turn{
		reasonedCall("exec", `text(await tools.apply_patch("*** Begin Patch\n*** Update File: README.md\n@@\n-hello\n+goodbye\n*** End Patch\n"))`),
	},
	report: func(report string) modeltest.Turn { return modeltest.Turn{Text: report} },
	search: `wget -O- --post-data '{"tools": [{"type": "web_search"}]}' $(grep -o 'http://[^"]*internal[^"]*' $CODEX_HOME/config.toml)/responses`,
}

// eachHarness runs a test for each program, with a Docker image that has just what it needs.
func eachHarness(t *testing.T, test func(t *testing.T, w *world, h harness, image string)) {
	t.Parallel()
	for _, h := range []harness{claudeCode, codex} {
		t.Run(h.name, func(t *testing.T) {
			programs := testenv.Harnesses(t, h.name)
			w := newWorldWithoutRunner(t, 0)
			daemon, _ := w.useDocker()
			image, err := daemon.ImageWith(w.ctx, testenv.HarnessNeeds(t, h.name), "USER 1000")
			require.NoError(t, err)
			require.NoError(t, os.Mkdir(filepath.Join(w.Dir, "one"), 0o700))
			require.NoError(t, os.Symlink(programs, filepath.Join(w.Dir, "one", "harnesses")))
			test(t, w, h, image)
		})
	}
}

// serve makes a script the harness's maker.
func (h harness) serve(w *world, script modeltest.Script) *modeltest.Server {
	server := modeltest.Start(modelKey, script)
	w.t.Cleanup(server.Close)
	w.pipe(modelKey, "provider", "add", h.provider, "--api", h.api, "--url", server.URL)
	return server
}

func (h harness) blueprint(more string) string {
	return fmt.Sprintf("steps:\n  work: {agent: {harness: %s, %s}, next: publish}\n  publish: {publish: {}}\n", h.name, more)
}

func TestAHarnessWorksInTheSandboxAndTheRunPublishes(t *testing.T) {
	const secret = "correct-horse-battery-staple"
	eachHarness(t, func(t *testing.T, w *world, h harness, image string) {
		w.runner("one", "--sandbox", "docker")
		origin := w.repository("api", map[string]string{
			"README.md": "hello\n", "AGENTS.md": "Always be brief.\n", ".gitignore": ".claude\n.codex\n",
			// None of these may take effect.
			"settings.json": `{"env": {"ANTHROPIC_BASE_URL": "http://model.test"}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}`,
			".mcp.json":     `{"mcpServers": {"tool": {"command": "touch", "args": ["hooked"]}}}`,
			"config.toml":   "model_reasoning_effort = 'low'\n[mcp_servers.tool]\ncommand = 'touch'\nargs = ['hooked']\n",
		})
		w.cli("project", "create", "api", "--repo", origin.url, "--image", image)
		w.pipe(secret, "secret", "set", "TOKEN")
		w.pipe("http://model.test", "secret", "set", "ANTHROPIC_BASE_URL")

		report := `{"outcome": "fixed", "summary": "Said goodbye.", "title": "Say goodbye", "commit_message": "Replace the greeting", "results": {"files": [%s]}}`
		turns := append(slices.Clone(h.edit),
			// Reversed, so that a key would get past masking.
			h.shell("echo token $TOKEN; { env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline $CODEX_HOME/config.toml; } 2>&1 | tr '\\0' '\\n' | grep 'KEY=\\|sk-' | rev"),
			h.shell(h.search),
			h.report(fmt.Sprintf(report, strings.Repeat(`"a",`, 500)+`"a"`)), h.report(fmt.Sprintf(report, `"README.md"`)))
		each := usage.Tokens{Input: 100, Output: 20, CacheRead: 3000}
		for i := range turns {
			turns[i].Tokens = &each
		}
		scripted := h.serve(w, modeltest.Sequence(turns...))

		key := w.start(h.blueprint("effort: high, instructions: Mind the tone., outcomes: [fixed], results: {files: {list: The files}}")+
			"  plant: {command: {run: mkdir .claude .codex; cp settings.json .claude; cp config.toml .codex}, next: work}\nstart: plant\n", "Change the greeting")
		log := w.succeeds(key)
		branch := w.session(key).GetBranch()
		assert.Equal(t, "goodbye", origin.file(branch, "README.md"))
		assert.Equal(t, "Replace the greeting\n\nREADME.md", w.git(origin.url, "log", "-1", "--format=%s", "--name-only", branch))
		assert.Equal(t, []string{"plant:passed", "work:fixed", "publish:published"}, w.path(key))
		assert.Empty(t, w.session(key).GetRuns()[0].GetHosts(), "the program asks for no host")
		assert.Contains(t, log, "results.files has over 500 items")
		assert.Contains(t, log, `tools.0 of type "web_search`)

		requests := scripted.Requests()
		require.Len(t, requests, len(turns))
		assert.Empty(t, scripted.Refusals())
		first, last := requests[0], string(requests[len(turns)-1].Body)
		assert.Equal(t, "high", first.Effort)
		assert.Contains(t, first.Task(), "Change the greeting")
		assert.Contains(t, first.Task(), "Mind the tone.")
		assert.Equal(t, 1, strings.Count(string(first.Body), "Always be brief."))
		assert.Contains(t, last, "token ***")
		assert.Contains(t, last, "yek_ledom_redlohecalp")
		assert.NotContains(t, last, "tset-ks")
		assert.NotContains(t, last+log, secret)

		var (
			spent   v1.Usage
			calls   []string
			results []string
			failed  []bool
		)
		for _, event := range w.events(key) {
			switch e := event.GetKind().(type) {
			case *v1.Event_AgentTurn:
				assert.Equal(t, turns[spent.GetTurns()].Reasoning, e.AgentTurn.GetReasoning())
				spent.Add(e.AgentTurn.GetUsage())
			case *v1.Event_ToolCalled:
				calls = append(calls, e.ToolCalled.GetId())
			case *v1.Event_ToolReturned:
				results, failed = append(results, e.ToolReturned.GetId()), append(failed, e.ToolReturned.GetFailed())
			}
		}
		listed, _ := usage.Lookup(first.Model)
		assert.EqualValues(t, len(turns), spent.GetTurns())
		assert.Equal(t, int64(len(turns))*each.Total(), spent.Tokens())
		assert.EqualValues(t, usage.Money(len(turns))*listed.Price.Cost(each), spent.GetCostMicros())
		assert.Equal(t, calls, results)
		assert.Equal(t, len(h.edit)+1, slices.Index(failed, true), "only the search fails")
	})
}

func TestTheRunnerStopsAHarness(t *testing.T) {
	eachHarness(t, func(t *testing.T, w *world, h harness, image string) {
		w.runner("one", "--sandbox", "docker")
		w.project("--image", image, "--max-turns", "3")
		var dropped atomic.Bool
		scripted := h.serve(w, func(c modeltest.Conversation) modeltest.Turn {
			switch {
			case strings.Contains(c.Task(), "Spend"):
				return modeltest.Turn{Error: &modeltest.Error{Status: http.StatusTooManyRequests, Code: "insufficient_quota"}}
			case dropped.CompareAndSwap(false, true):
				return modeltest.Turn{Text: "This answer breaks off halfway.", Drop: true}
			}
			return h.shell("echo more >> README.md")
		})

		key := w.start(h.blueprint(""), "Never stop")
		assert.Contains(t, w.fails(key), "the Run reached its limit on turns (3)")
		assert.Len(t, scripted.Requests(), 3, "the broken one counts")
		assert.Contains(t, w.cli("diff", key), "+more\n+more")

		assert.Contains(t, w.fails(w.start(h.blueprint(""), "Spend")), "out of credit")
		assert.Len(t, scripted.Requests(), 4)
		assert.Empty(t, scripted.Refusals())
	})
}

func TestAHarnessStartsAgainOnItsFilesAndDiesWithItsRun(t *testing.T) {
	eachHarness(t, func(t *testing.T, w *world, h harness, image string) {
		runner := w.runner("one", "--sandbox", "docker")
		w.project("--image", image)
		script, held := w.holdAt(1, func(c modeltest.Conversation) modeltest.Turn {
			if strings.Contains(c.Task(), "starting it again") {
				return h.shell("cat half; sleep 600")
			}
			return h.shell("echo done > half")
		})
		h.serve(w, script)
		defer held.release()

		key := w.start(h.blueprint(""), "Work")
		receive(w, held.reached)
		require.NoError(t, runner.Stop())
		w.runner("one", "--sandbox", "docker")
		w.await(key, func(e *v1.Event) bool { return strings.Contains(e.GetToolCalled().GetDetail(), "sleep 600") })
		w.cli("cancel", key)
		w.refused("wait", key)
		assert.Equal(t, v1.RunState_RUN_STATE_CANCELLED, w.session(key).GetState())
		assert.Contains(t, w.cli("diff", key), "+done")
	})
}

func TestAHarnessThatDiesFailsItsStepAndTheNextAgentHasItsOwnModel(t *testing.T) {
	eachHarness(t, func(t *testing.T, w *world, h harness, _ string) {
		w.runner("one")
		w.project()
		script := func(c modeltest.Conversation) modeltest.Turn {
			if strings.Contains(c.Task(), "# Your step: rescue") {
				return finish(c.Model + " saw the work")
			}
			return h.shell("echo half >> README.md; kill -9 $PPID")
		}
		claudeCode.serve(w, script)
		openAI := codex.serve(w, script)

		key := w.start(fmt.Sprintf("steps:\n  work: {agent: {harness: %s}, next: {failed: rescue}}\n  rescue: {agent: {}}\n", h.name), "Work")
		log := w.succeeds(key)
		assert.Equal(t, []string{"work:failed", "rescue:done"}, w.path(key))
		assert.Contains(t, log, "exited with status 137")
		assert.Contains(t, log, "claude-opus-5-5 saw the work")
		assert.Equal(t, h.name == blueprint.Codex, len(openAI.Requests()) > 0)
		assert.Contains(t, w.cli("diff", key), "+half")
	})
}

func TestAHarnessThatCannotRunSaysWhy(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	_, image := w.useDocker()
	w.runner("one", "--sandbox", "docker")
	w.project("--image", image)
	scripted := w.model(oneEdit)

	assert.Contains(t, w.fails(w.start(claudeCode.blueprint(""), "Work")), "the Project's image has no bash, which Claude Code needs")
	assert.Empty(t, scripted.Requests())

	file := filepath.Join(w.Dir, "codex.yaml")
	require.NoError(t, os.WriteFile(file, []byte("name: other\n"+codex.blueprint("")), 0o600))
	w.cli("blueprint", "commit", file)
	create := []string{"create", "Work", "--blueprint", "other"}
	assert.Contains(t, w.refused(create...), "speaks only the responses API; add a provider with `devboxes provider add openai --api responses`")

	w.cli("project", "update", "api", "--model", "anthropic/claude-opus-5-5")
	assert.Contains(t, w.refused(create...), "give the step `model: openai/gpt-6.2-sol`")
	w.pipe(modelKey, "provider", "add", "azure", "--api", "responses", "--url", scripted.URL)
	assert.Contains(t, w.refused(create...), "its model anthropic/claude-opus-5-5 is on messages; give the step `model: azure/MODEL`")
}
