package harness

import (
	_ "embed"
	"fmt"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/model"
)

var codex = &program{
	title: "Codex", speaks: model.Responses, api: responsesAPI,
	finishing: "give the same fields as your final answer instead, in the JSON format that you were given. Leave a field empty where it does not apply.",
	launch:    launchCodex, read: readCodex,
}

//go:embed codex.toml
var codexSettings string

func launchCodex(s *step, url string, again bool) launch {
	var config strings.Builder
	fmt.Fprintf(&config, "model = %s\ndeveloper_instructions = %s\n", toml(s.Agent.Model), toml(s.system))
	if s.Agent.Effort != "" {
		fmt.Fprintf(&config, "model_reasoning_effort = %s\n", toml(s.Agent.Effort))
	}
	if s.Agent.Window > 0 {
		fmt.Fprintf(&config, "model_context_window = %d\n", s.Agent.Window)
	}
	fmt.Fprintf(&config, "model_providers.devboxes.base_url = %s\n", toml(url+"/v1"))
	// It reads no settings, hooks or MCP servers from a folder that it does not trust.
	fmt.Fprintf(&config, "projects.%s.trust_level = \"untrusted\"\n", toml(s.workDir))

	l := launch{
		files: map[string]string{"config.toml": config.String() + codexSettings, "report.json": string(s.supervisor.Schema(true))},
		env:   []string{"CODEX_HOME=" + s.home, "DEVBOXES_MODEL_KEY=" + placeholderKey},
		args: []string{
			"exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules", "--dangerously-bypass-approvals-and-sandbox",
			"--output-schema", path.Join(s.home, "report.json"),
		},
	}
	if again {
		l.args = append(l.args, "resume", "--last")
	}
	l.args = append(l.args, "-")
	return l
}

// toml writes a string. TOML reads JSON's, but for the one control character that JSON leaves bare.
func toml(text string) string { return strings.ReplaceAll(string(quoted(text)), "\x7f", `\u007f`) }

func readCodex(line gjson.Result, into *ending) {
	switch kind := line.Get("type").Str; {
	case kind == "item.completed" && line.Get("item.type").Str == "agent_message":
		into.report = line.Get("item.text").Str
	case kind == "turn.failed":
		*into = ending{complaint: line.Get("error.message").Str}
	}
}
