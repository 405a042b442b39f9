package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/gateway"
)

func TestGitReadsAForge(t *testing.T) {
	t.Parallel()
	name := unique()
	s := newSite(t, gateway.Config{Allow: patterns(t, "example.com"), Forges: giteaForge(t, name)})
	readme := map[string]string{"README.md": "hello"}
	listed, unlisted, open := s.repository(name, true, readme), s.repository(name+"-other", true, readme), s.repository(name+"-open", false, readme)
	b := s.sandbox("git")
	assert.Equal(t, "hellohello", b.succeed(fmt.Sprintf(
		"git clone -q https://example.com/%s.git listed; git clone -q https://example.com/%s.git open; cat */README.md", listed, open)))

	// git compresses a request of over 1 KiB.
	for _, version := range []string{"HTTP/1.1", "HTTP/2"} {
		s.forget()
		b.succeed("set -f; git -C listed -c http.version=" + version + " fetch origin main $(for i in $(seq 40); do echo refs/heads/team-$i/*:refs/remotes/team-$i/*; done)")
		assert.Regexp(t, `200 \S+/git-upload-pack key=\w+ gzip`, s.requests(), version)
	}

	b.fail("git clone https://example.com/" + unlisted)
	assert.Contains(t, s.refusals(), "listed for reading")
	assert.Contains(t, b.fail("git -C listed push origin HEAD:refs/heads/other"), "a sandbox cannot push")
	assert.NotContains(t, s.requests(), "receive-pack")
	s.assertKeptSecret(b, "/info/refs?service=git-upload-pack")
}

func TestGitWithAPlaceholderInBasicCredentials(t *testing.T) {
	t.Parallel()
	key := credential(t, "git.example.com")
	key.Writes = true // a fetch is a POST
	s := newSite(t, gateway.Config{Allow: patterns(t, "other.example.com"), Credentials: []gateway.Credential{key}})
	repository := s.repository(unique(), true, map[string]string{"README.md": "hello"})
	b := s.sandbox("git")
	assert.Equal(t, "hello", b.succeed("git clone -q https://reader:$KEY@git.example.com/"+repository+" api; cat api/README.md"))
	assert.Contains(t, b.succeed("git -C api remote -v"), placeholder)
	s.assertKeptSecret(b, "/info/refs?service=git-upload-pack")
	assert.Contains(t, b.fail("git ls-remote https://reader:$KEY@other.example.com/"+repository), "Authentication failed")
}

// lineByLine passes on each write.
type lineByLine chan<- string

func (c lineByLine) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		c <- line
	}
	return len(p), nil
}

func TestCurlStreams(t *testing.T) {
	t.Parallel()
	r := newRig(t, gateway.Config{Allow: patterns(t, "example.com"), Credentials: []gateway.Credential{credential(t, "api.example.com")}})
	shown := make(chan string, 10)
	events := func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		// The answer goes on only once its start has come out of curl.
		say(w, "data: first\n")
		w.(http.Flusher).Flush()
		select {
		case line := <-shown:
			assert.Equal(t, "data: first\n", line)
			key := request.Header.Get("X-Key")
			fmt.Fprintln(w, request.Proto, key == secret, key)
		case <-request.Context().Done():
		}
	}
	r.host("80", events)
	r.hostHTTP2(events)
	b := r.sandbox("curl")
	for args, want := range map[string][2]string{ // as the server and as curl saw it
		"https://api.example.com":           {"HTTP/2.0 true ***", "2"},
		"https://api.example.com --http1.1": {"HTTP/2.0 true ***", "1.1"},
		"https://example.com":               {"HTTP/2.0 false " + placeholder, "2"},
		"http://example.com":                {"HTTP/1.1 false " + placeholder, "1.1"},
	} {
		require.Zero(t, b.stream(`curl -sSN -H "X-Key: $KEY" -w '%{http_version}' `+args, lineByLine(shown)), args)
		assert.Equal(t, want, [2]string{strings.TrimSpace(<-shown), <-shown}, args)
	}
	b.assertNeverHeld(secret)
}

// Some tools read only the file that their variable names. curl stands in for those that are not installed.
func TestEachToolsVariableTrustsTheGatewayAndPublicSites(t *testing.T) {
	t.Parallel()
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	r.record("443")
	b := r.sandbox("curl")
	const get = "env -i curl -sS --capath /workspace https://example.com --cacert "
	for _, variable := range []string{"SSL_CERT_FILE", "CARGO_HTTP_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
		assert.Equal(t, "ok", b.succeed(get+"$"+variable), variable)
		assert.Greater(t, strings.Count(b.succeed("cat $"+variable), "BEGIN CERTIFICATE"), 50, variable)
	}
	b.write(map[string]string{"/tmp/another.pem": string(allowing(t).Authority())})
	assert.Contains(t, b.fail(get+"/tmp/another.pem"), "certificate problem")
}

func TestGo(t *testing.T) {
	t.Parallel()
	s := newSite(t, gateway.Config{Allow: patterns(t, "modules.example.com"), Credentials: []gateway.Credential{credential(t, "go.example.com")}})
	for owner, name := range map[string]string{s.open: "open", s.private: "private"} {
		module := "acme.test/" + name
		s.publish(http.MethodPut, owner+"/go/upload", zipped(t, map[string]string{
			module + "@v1.0.0/go.mod": "module " + module + "\n", module + "@v1.0.0/lib.go": "// Package lib is " + name + ".\npackage lib\n",
		}))
	}
	b := s.sandbox("go")
	assert.Contains(t, b.succeed(fmt.Sprintf(`echo "machine go.example.com login reader password $KEY" >~/.netrc
		export GOPROXY=https://modules.example.com/api/packages/%s/go,https://go.example.com/api/packages/%s/go GONOSUMDB=acme.test
		go mod init app; go get acme.test/open@v1.0.0 acme.test/private@v1.0.0; go list -f {{.Doc}} acme.test/open acme.test/private`, s.open, s.private)),
		"Package lib is open.\nPackage lib is private.")
	assert.Empty(t, s.refusals())
	s.assertKeptSecret(b, "/acme.test/private/@v/v1.0.0.zip")
}

func TestGoFetchesDirectlyFromHostsThatSetupThenLists(t *testing.T) {
	t.Parallel()
	name := unique()
	s := newSite(t, gateway.Config{Public: true, Forges: giteaForge(t, name)})
	module := "example.com/" + s.server.User + "/" + name
	s.repository(name, true, map[string]string{"go.mod": "module " + module + "\n", "lib.go": "package lib\n"})
	get := "go mod init app; GOPRIVATE=example.com go get " + module

	b := s.sandbox("go", "git")
	assert.Contains(t, b.succeed(get), "added "+module)
	assert.Equal(t, []gateway.Visit{{Host: "example.com", Port: 443}}, s.seen())
	s.assertKeptSecret(b, "/info/refs?service=git-upload-pack")

	closed := allowing(t)
	assert.Contains(t, closed.sandbox().fail(get), "no such host")
	assert.Equal(t, []gateway.Visit{{Host: "example.com", Refusal: "the Project does not allow this host", Allowable: true}}, closed.seen())
}
