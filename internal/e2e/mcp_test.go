package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/testenv"
)

// mcpClient is a real program that delegates, as a scripted model tells it to.
type mcpClient struct {
	name string
	// stdio and http are the set-up lines of docs/mcp.md, and ask has it work. Each is for a shell.
	stdio, http, ask string
	use              func(server, tool, arguments string) modeltest.Turn
}

var mcpClients = []mcpClient{{
	name:  blueprint.ClaudeCode,
	stdio: `claude mcp add local -- devboxes mcp`,
	http:  `claude mcp add --transport http remote "$DEVBOXES_URL/mcp" --header 'Authorization: Bearer ${DEVBOXES_TOKEN}'`,
	ask:   `ANTHROPIC_BASE_URL=$MODEL_URL ANTHROPIC_API_KEY=$MODEL_KEY claude --print Delegate --model=claude-opus-5-5 --permission-mode=default --tools= --allowedTools=mcp__local,mcp__remote`,
	use: func(server, tool, arguments string) modeltest.Turn {
		return reasonedCall("mcp__"+server+"__"+tool, arguments)
	},
}, {
	name:  blueprint.Codex,
	stdio: `codex mcp add local --env DEVBOXES_URL="$DEVBOXES_URL" --env DEVBOXES_TOKEN="$DEVBOXES_TOKEN" -- devboxes mcp`,
	http:  `codex mcp add remote --url "$DEVBOXES_URL/mcp" --bearer-token-env-var DEVBOXES_TOKEN`,
	ask: `codex exec --skip-git-repo-check -c mcp_servers.local.default_tools_approval_mode=approve -c mcp_servers.remote.default_tools_approval_mode=approve ` +
		`-c mcp_servers.local.required=true -c mcp_servers.remote.required=true Delegate`,
	use: func(server, tool, arguments string) modeltest.Turn {
		return reasonedCall("exec", fmt.Sprintf("// @exec: {\"yield_time_ms\": 60000}\ntext((await tools.mcp__%s__%s(%s)).content[0].text)", server, tool, arguments))
	},
}}

// offlineCodex has it call the scripted model, and nobody else.
const offlineCodex = `model = "gpt-6.2-sol"
model_provider = "scripted"
model_providers.scripted = {name = "scripted", base_url = "%s/v1", env_key = "MODEL_KEY", wire_api = "responses"}
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
agents.enabled = false
features = {api_key_model_discovery = false, apps = false, daemon_auto_start = false, enable_request_compression = false, image_generation = false, plugins = false}
`

func TestClaudeCodeAndCodexDelegateOverMCP(t *testing.T) {
	w := newWorld(t)
	w.project()
	w.pipe("name: note\n"+commandThenPublish(`echo "$DEVBOXES_MESSAGE" >>NOTES`), "blueprint", "commit", "-")
	token := w.cli("token", "create", "agent", "--allow", "session.create,session.get,session.logs,session.diff,session.send", "--project", "api")

	for i, client := range mcpClients {
		t.Run(client.name, func(t *testing.T) {
			program, home := testenv.HarnessProgram(t, client.name), t.TempDir()
			key := fmt.Sprintf(`"key": "API-%d"`, i+1)
			scripted := modeltest.Start(modelKey, modeltest.Sequence(
				client.use("local", "session_create", `{"task": "first", "blueprint": "note"}`),
				client.use("remote", "session_get", `{`+key+`, "wait": "45s"}`),
				client.use("remote", "session_send", `{`+key+`, "text": "second"}`),
				client.use("local", "session_get", `{`+key+`, "wait": "45s"}`),
				client.use("remote", "session_diff", `{`+key+`}`),
				client.use("local", "session_logs", `{"key": "API-99"}`),
				modeltest.Turn{Text: "Delegated."},
			))
			defer scripted.Close()
			require.NoError(t, os.WriteFile(home+"/config.toml", fmt.Appendf(nil, offlineCodex, scripted.URL), 0o600))

			shell := exec.CommandContext(w.ctx, "sh", "-ec", strings.Join([]string{client.stdio, client.http, client.ask}, "\n"))
			shell.Dir, shell.Env = t.TempDir(), []string{
				"PATH=" + strings.Join([]string{filepath.Dir(program), w.Bin, os.Getenv("PATH")}, ":"),
				"HOME=" + home, "CODEX_HOME=" + home, "CLAUDE_CONFIG_DIR=" + home,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false",
				"MODEL_URL=" + scripted.URL, "MODEL_KEY=" + modelKey, "DEVBOXES_URL=" + w.url, "DEVBOXES_TOKEN=" + token,
			}
			out, err := shell.CombinedOutput()
			require.NoError(t, err, "%s%s", out, scripted.Refusals())
			assert.Empty(t, scripted.Refusals())

			requests := scripted.Requests()
			require.Len(t, requests, 7, "%s", out)
			assert.NotContains(t, string(requests[0].Body), "__session_merge")
			for turn, words := range []string{"session_get with wait", "RUN_STATE_SUCCEEDED", `"run":2`, `"number":2,"state":"RUN_STATE_SUCCEEDED"`, "+first\n+second\n", "API-99"} {
				results := requests[turn+1].LastResults()
				require.Len(t, results, 1)
				assert.Contains(t, results[0].Text, words)
			}
		})
	}
}
