package harness

import (
	"cmp"
	"fmt"
	"path"

	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/model"
)

var claudeCode = &program{
	title: "Claude Code", speaks: model.Messages, api: messagesAPI, tools: []string{"bash"}, needsLibc: true,
	finishing: "call `StructuredOutput` instead.",
	launch:    launchClaudeCode, read: readClaudeCode,
}

// minCompactWindow is the least that Claude Code can be told to compact at.
const minCompactWindow = 100_000

func launchClaudeCode(s *step, url string, again bool) launch {
	l := launch{
		files: map[string]string{"system.md": s.system},
		args: []string{
			"--print", "--output-format=json", "--dangerously-skip-permissions", "--thinking-display=summarized",
			// Nothing in the checkout may configure it: no settings, hooks, MCP servers, skills or CLAUDE.md.
			"--safe-mode", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands",
			"--tools=Bash,Edit,Glob,Grep,NotebookEdit,Read,TaskStop,Write",
			"--model=" + s.Agent.Model, "--append-system-prompt-file=" + path.Join(s.home, "system.md"),
			"--json-schema=" + string(s.supervisor.Schema(false)),
		},
		env: []string{
			"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + placeholderKey, "CLAUDE_CONFIG_DIR=" + s.home,
			"IS_SANDBOX=1", // It refuses to skip permissions as root otherwise.
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1",
			// The door would refuse what these turn off.
			"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK=1", "CLAUDE_CODE_NO_MODEL_FALLBACK=1", "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK=1",
			"CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1", "CLAUDE_CODE_DISABLE_FAST_MODE=1", "FORCE_PROMPT_CACHING_5M=1", "ENABLE_TOOL_SEARCH=false",
		},
	}
	for _, role := range []string{"SMALL_FAST", "DEFAULT_HAIKU", "DEFAULT_SONNET", "DEFAULT_OPUS", "DEFAULT_FABLE"} {
		l.env = append(l.env, "ANTHROPIC_"+role+"_MODEL="+s.Agent.Model)
	}
	if window := s.Agent.Window; window > 0 {
		l.env = append(l.env, fmt.Sprint("CLAUDE_CODE_MAX_CONTEXT_TOKENS=", window), fmt.Sprint("CLAUDE_CODE_AUTO_COMPACT_WINDOW=", max(window, minCompactWindow)))
	}
	if s.Agent.Effort != "" {
		l.args = append(l.args, "--effort="+s.Agent.Effort)
	}
	if again {
		l.args = append(l.args, "--continue")
	}
	return l
}

func readClaudeCode(line gjson.Result, into *ending) {
	switch {
	case line.Get("type").Str != "result":
	case line.Get("is_error").Bool():
		*into = ending{complaint: cmp.Or(line.Get("result").Str, line.Get("errors.0").Str, line.Get("subtype").Str)}
	default:
		*into = ending{report: line.Get("structured_output").Raw}
	}
}
