package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/cli"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestAPIRunsOperations(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	r.piping("key\n").ok("api", "provider.add", "provider.name=anthropic", "provider.api=Messages", "provider.url=http://"+r.address+"/model", "key@-")
	project := r.ok("api", "project.create", `{"project": {"name": "other", "review": {"noFixes": true}}}`,
		"project.name=api", "project.review.no_fixes=False", "project.workspace.variables.CI=a=b@c", "project.budget.turns=7",
		`project.repositories={"url": "https://git.example.com/acme/api"}`, `project.repositories={"url": "https://git.example.com/acme/web"}`)
	assert.JSONEq(t, `["api", "a=b@c", 7, ["api", "web"]]`,
		gjson.Get(project, "project.[name,review.noFixes,workspace.variables.CI,budget.turns,repositories.#.name]").Raw)

	task := func(out string) string { return gjson.Get(out, "session.task").Str }
	assert.Equal(t, `@dev "true"`, task(r.ok("api", "SESSION.CREATE", `task=@dev "true"`)))
	assert.Equal(t, "From a file", task(r.ok("api", "session.create", "@"+file("\ufeff{\r\n\"task\": \"From a file\"\r\n}\r\n"))))
	assert.Equal(t, "From stdin", task(r.piping(`{"task": "From stdin"}`).ok("api", "session.create", "-")))
	assert.Equal(t, "Two\nlines", task(r.ok("api", "session.create", "task@"+file("Two\nlines"))))

	assert.JSONEq(t, `[["API-4", "API-3", "API-2"], ["API-1"]]`, gjson.Get(r.ok("api", "session.list", "pageSize=3", "--all"), "..#.sessions.#.key").Raw)
	assert.Equal(t, r.ok("status", "API-1", "--json"), r.ok("api", "session.get", "key=API-1"))
	assert.Equal(t, "From stdin", gjson.Get(r.ok("api", "session.logs", "key=API-3"), "events.0.messageSent.text").Str)
	assert.Empty(t, r.ok("api", "session.logs", "key=API-3", "after=99"), "a heartbeat is no line")
	assert.Contains(t, r.fails(1, "api", "session.logs", "key=API-9"), "API-9")
	assert.Contains(t, r.fails(1, "api", "session.get"), "key: value is required")

	assert.Contains(t, r.with("DEVBOXES_TOKEN", "").fails(1, "api", "token.exchange"), "identity_token: value is required", "an open operation needs no sign-in")

	once := []string{"api", "session.create", "task=Once", "--idempotency-key", "ticket-1"}
	assert.Equal(t, r.ok(once...), r.ok(once...))
}

func TestAPINamesWhatIsWrongBeforeItCalls(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for line, words := range map[string]string{
		"sesion.get":                                           `did you mean session.get`,
		"GetSession":                                           `did you mean session.get?`,
		"session_diff":                                         `did you mean session.diff`,
		"sessions.start":                                       `session.create or`,
		"nothing":                                              "`devboxes api` lists them",
		"session.get --all":                                    "has no pages",
		"session.get id=1":                                     `no field "id": give any of key, wait`,
		"session.get wait=1m":                                  `wait takes the type Duration: seconds, as in "30s"`,
		"session.get key.a=1":                                  "key has no fields",
		"session.get hunter2":                                  "give each input as",
		"session.get {key:hunter2}":                            "not JSON: it goes wrong at byte 2",
		`secret.set {"value":["hunter2"]}`:                     "value takes the type string",
		`session.list {"pageSize":1,"page_size":2}`:            "given twice",
		`session.create {"bases":[{"tag":1}]}`:                 `bases: there is no field "tag"`,
		"session.create bases.branch=a":                        "bases is a list",
		"session.create task@- title@-":                        "only one input can come from stdin",
		"session.create --idempotency-key=":                    "one line of ASCII",
		"project.create project.stages=a":                      "stages is a map",
		"provider.add provider.api=x":                          "one of MODEL_API_MESSAGES",
		"session.get {\"key\":" + strings.Repeat("[", 100_000): "not JSON",
	} {
		message := s.fails(2, append([]string{"api"}, strings.Fields(line)...)...)
		assert.Contains(t, message, words)
		assert.NotContains(t, message, "hunter2")
	}
}

func TestAPIDescribesAndCompletesWithNoControlPlane(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	assert.Regexp(t, `session\.create +member +Starts a Session`, s.ok("api"))
	assert.Len(t, gjson.Get(s.ok("api", "--json"), "operations").Array(), len(operation.All()))
	assert.Regexp(t, `(?s)task  string · required; at most 100000 bytes.*Attachment.*content  bytes · base64.*Response`, s.ok("api", "session.create", "--describe"))
	assert.Equal(t, "at least 0s; at most 60s", gjson.Get(s.ok("api", "session.get", "--describe", "--json"), `request.#(name=="wait").limits`).Str)
	assert.Contains(t, s.ok("__complete", "api", "session.di"), "session.diff\tReturns the change")
	assert.Contains(t, s.ok("__complete", "api", "project.create", "project.budget."), "project.budget.turns=")
}

func TestMCPServesOnStdinAndStdout(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withProject(repository(t, t.TempDir()), "--branch", "main")
	assert.Contains(t, r.with("DEVBOXES_TOKEN", "dvb_wrong").fails(1, "mcp"), "not signed in")

	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- cli.Run(t.Context(), cli.Process{Args: []string{"mcp"}, Getenv: func(name string) string { return r.env[name] }, Stdin: stdin, Stdout: stdout, Stderr: t.Output()})
	}()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: answers, Writer: requests}, nil)
	require.NoError(t, err)
	use := func(tool string, arguments map[string]string) string {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
		require.NoError(t, err)
		return result.Content[0].(*sdk.TextContent).Text
	}
	use("session_create", map[string]string{"task": "Add a /health endpoint"})
	var got v1.GetSessionResponse
	r.decode(&got, "status", "API-1")
	assert.Equal(t, "Add a /health endpoint", got.GetSession().GetTask())

	r.stop()
	assert.Contains(t, use("session_logs", map[string]string{"key": "API-1"}), "http://"+r.address)
	r.serve()
	assert.Contains(t, use("session_logs", map[string]string{"key": "API-1"}), "Add a /health endpoint")
	require.NoError(t, session.Close())
	assert.Zero(t, <-status)
}
