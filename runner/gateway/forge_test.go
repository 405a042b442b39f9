package gateway_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/gateway"
)

const (
	token      = "the-forge-token"
	refs       = "/info/refs?service=git-upload-pack"
	batch      = "/info/lfs/objects/batch"
	uploadPack = "application/x-git-upload-pack-request"
	lfsJSON    = "application/vnd.git-lfs+json"
	download   = `{"operation":"download"}`
)

func forge(t testing.TB, base, repository string) gateway.Forge {
	address, err := giturl.ParseBase(base)
	require.NoError(t, err)
	listed, err := giturl.Parse(repository)
	require.NoError(t, err)
	return gateway.Forge{URL: address, Username: "bot", Token: token, Repositories: []giturl.URL{listed}}
}

func forgeRig(t *testing.T, credentials ...gateway.Credential) (*rig, func() arrival) {
	r := newRig(t, gateway.Config{
		Allow:       patterns(t, "example.com", "*.example.com", "example.com:22", "example.com:8443"),
		Forges:      []gateway.Forge{forge(t, "https://example.com", "https://example.com/acme/api")},
		Credentials: credentials,
	})
	return r, r.record("80", "443", "8443")
}

func TestAForgeRefusesAllButReads(t *testing.T) {
	wide := credential(t, "example.com")
	wide.Writes = true
	r, next := forgeRig(t, wide)
	const repo = "example.com/acme/api.git"
	for _, c := range [][]string{ // method, URL, body, headers
		{"GET", repo + "/info/refs?service=git-receive-pack", ""},
		{"GET", repo + "/info/refs?service=git-upload-pack;service=git%2Dreceive-pack", ""},
		{"POST", repo + "/git-receive-pack", "", "Content-Type", uploadPack},
		{"POST", "api.example.com/graphql", "{}"},
		{"PUT", repo + "/info/lfs/objects/" + strings.Repeat("a", 64), "data"},
		{"DELETE", "example.com/api/v1/repos/acme/api", "", "X-Key", placeholder},
		{"GET", "example.com/a", "_method=DELETE"},
		{"GET", "example.com/a?%5Fmethod=DELETE", ""},
		{"GET", "example.com/a", "", "X_HTTP_Method_Override", "DELETE"},
		{"GET", "example.com/a", "", "Connection", "Upgrade", "Upgrade", "websocket"},
		{"POST", "example.com/api/v1/repos/acme/api/contents/git-upload-pack", "{}", "Content-Type", uploadPack},
		{"POST", "api.example.com/repos/acme/api/git-upload-pack", "{}", "Content-Type", uploadPack},
		{"POST", "example.com/x/../api/v1/git-upload-pack", "{}", "Content-Type", uploadPack},
		{"POST", repo + "/git-upload-pack?token=own", "", "Content-Type", uploadPack},
		{"POST", repo + "/git-upload-pack", "_method=PUT", "Content-Type", "application/x-www-form-urlencoded"},
		{"POST", repo + batch, `{"operation":"upload"}`, "Content-Type", lfsJSON},
		{"POST", repo + batch, download + "x", "Content-Type", lfsJSON},
		{"POST", repo + batch, download + strings.Repeat(" ", 256<<10), "Content-Type", lfsJSON},
		{"POST", repo + "/info/lfs/locks", download, "Content-Type", lfsJSON},
	} {
		for _, scheme := range []string{"https://", "http://"} {
			got := r.do(c[0], scheme+c[1], c[2], c[3:]...)
			assert.Equal(t, http.StatusForbidden, got.StatusCode, c[:2])
			assert.Nil(t, next().Request, c[:2])
		}
	}

	r.do(http.MethodPost, "https://"+repo+batch, `{"operation":"upload","Operation":"download"}`, "Content-Type", lfsJSON)
	assert.Equal(t, download, next().body)

	asked := r.questions()
	conn := r.dial("example.com:22")
	say(conn, "SSH-2.0-OpenSSH\r\n")
	assert.Empty(t, rest(conn))
	assert.Contains(t, r.refusals(), "not SSH")
	assert.Equal(t, asked, r.questions())
}

func TestWhichHostsAreAForges(t *testing.T) {
	for _, c := range []struct {
		base, host string
		is         bool
	}{
		{"https://github.com", "api.github.com:80", true},
		{"https://github.com", "raw.githubusercontent.com:80", true},
		{"https://github.com", "notgithub.com:80", false},
		{"https://example.com/git", "example.com:8080", true},
		{"https://example.com/git", "api.example.com:80", false},
		{"http://127.0.0.1:3000", "a.localhost:3000", true},
		{"http://localhost:3000", "a.localhost:4000", false},
	} {
		r := newRig(t, gateway.Config{Allow: patterns(t, c.host), Forges: []gateway.Forge{forge(t, c.base, c.base+"/a/b")}})
		assert.Equal(t, c.is, strings.Contains(r.do(http.MethodPost, "http://"+c.host, "").body, "only be read"), c)
	}
	assert.Empty(t, newRig(t, gateway.Config{Forges: []gateway.Forge{forge(t, "github.com", "github.com/a/b")}}).Lookup("github.com"))
}

func TestTheTokenGoesOnlyToReadsOfListedRepositories(t *testing.T) {
	r, next := forgeRig(t)
	const site = "https://example.com"
	object := "/objects/" + strings.Repeat("a", 64)
	for want, urls := range map[string][]string{
		basic("bot:" + token): {
			site + "/acme/api" + refs, site + "/ACME/Api.git" + refs, site + "/acme/api.git/info/lfs" + object, site + "/acme/api.git/gitlab-lfs" + object,
		},
		"": {
			site + "/acme/api-private" + refs, site + "/acme/api/sub" + refs, site + "/x/acme/api" + refs, site + "/acme/api.wiki.git" + refs,
			site + "/acme/api/../other" + refs, site + "/acme/api/%2e%2e/other" + refs, site + "/acme%2fapi" + refs, site + "/acme//api" + refs,
			site + "/acme/api" + refs + "&a=b", site + "/acme/api/settings", site + "/api/v1/repos/acme/api",
			"http://example.com/acme/api" + refs, site + ":8443/acme/api" + refs, "https://api.example.com/acme/api" + refs,
		},
	} {
		for _, url := range urls {
			r.get(url, "Authorization", "Bearer own", "Cookie", "session=own", "Private-Token", "own")
			got := next()
			assert.Equal(t, want, got.Header.Get("Authorization"), url)
			assert.NotContains(t, fmt.Sprint(got.Header), "own", url)
		}
	}

	r, next = forgeRig(t, credential(t, "api.example.com"))
	r.get("https://api.example.com/user", "Authorization", "Bearer "+placeholder)
	assert.Equal(t, "Bearer "+secret, next().Header.Get("Authorization"))
}

// giteaRig puts Gitea behind TLS at example.com, with the token for one repository.
func giteaRig(t *testing.T, listed string, onRequest func(*http.Request)) (*rig, *testenv.GiteaServer) {
	server := testenv.Gitea(t)
	f := forge(t, "https://example.com", "https://example.com/"+server.User+"/"+listed)
	f.Username, f.Token = server.User, server.Token
	r := newRig(t, gateway.Config{Allow: patterns(t, "example.com"), Forges: []gateway.Forge{f}})
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	front := httputil.NewSingleHostReverseProxy(address)
	r.host("443", func(w http.ResponseWriter, request *http.Request) {
		onRequest(request)
		_ = http.NewResponseController(w).EnableFullDuplex()
		front.ServeHTTP(w, request)
	})
	return r, server
}

func TestRealGit(t *testing.T) {
	t.Parallel()
	var gzipped atomic.Bool
	r, server := giteaRig(t, "api", func(request *http.Request) {
		gzipped.CompareAndSwap(false, request.Header.Get("Content-Encoding") == "gzip")
	})
	for name, private := range map[string]bool{"api": true, "api-private": true, "open": false} {
		_, err := server.CreateRepository(t.Context(), name, private, map[string]string{"README.md": name})
		require.NoError(t, err)
	}
	dir := t.TempDir()
	authority := filepath.Join(dir, "authority.pem")
	require.NoError(t, os.WriteFile(authority, r.Authority(), 0o600))
	// git cannot be given a resolver, so a proxy leads it to the door.
	door := r.door("example.com:443")
	proxy := r.host("3128", func(w http.ResponseWriter, _ *http.Request) { tunnel(t, w, door) })
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_SSL_CAINFO=" + authority, "https_proxy=" + proxy.URL}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	owner := "https://example.com/" + server.User
	for _, name := range []string{"api", "open"} {
		out, err := git("clone", owner+"/"+name+".git")
		require.NoError(t, err, out)
		assert.FileExists(t, filepath.Join(dir, name, "README.md"))
	}

	// git compresses a request of over 1 KiB.
	many := []string{"-C", "api", "-c", "http.version=HTTP/1.1", "fetch", "origin", "main"}
	for i := range 40 {
		many = append(many, fmt.Sprintf("refs/heads/team-%d/*:refs/remotes/team-%[1]d/*", i))
	}
	out, err := git(many...)
	assert.NoError(t, err, out)
	assert.True(t, gzipped.Load())

	_, err = git("clone", owner+"/api-private.git")
	assert.Error(t, err)
	assert.Contains(t, r.refusals(), "listed for reading")

	out, err = git("-C", "api", "push", "origin", "HEAD:refs/heads/other")
	assert.Error(t, err)
	assert.Contains(t, out, "a sandbox cannot push")
}

func TestLFSDownloadsWithoutShowingTheToken(t *testing.T) {
	t.Parallel()
	r, _ := forgeRig(t)
	const repo, content = "https://example.com/acme/api.git", "a large file"
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	r.host("443", func(w http.ResponseWriter, request *http.Request) { // answers as Gitea and GitLab do
		switch authorization := request.Header.Get("Authorization"); {
		case authorization != basic("bot:"+token):
			w.WriteHeader(http.StatusUnauthorized)
		case request.Method == http.MethodGet:
			say(w, content)
		default:
			assert.Contains(t, rest(request.Body), oid)
			assert.Empty(t, request.Header.Get("Accept-Encoding"))
			w.Header().Set("Set-Cookie", "session=signed-in")
			fmt.Fprintf(w, `{"href":%q,"header":{"Authorization":%q}}`, repo+"/info/lfs/objects/"+oid, authorization)
		}
	})
	got := r.do(http.MethodPost, repo+batch, `{"operation":"download","objects":[{"oid":"`+oid+`","size":12}]}`,
		"Content-Type", lfsJSON+"; charset=utf-8", "Accept-Encoding", "gzip")
	var action struct {
		Href   string
		Header struct{ Authorization string }
	}
	require.NoError(t, json.Unmarshal([]byte(got.body), &action))
	assert.Equal(t, "Basic ***", action.Header.Authorization)
	assert.Empty(t, got.Cookies())
	assert.Equal(t, content, r.get(action.Href, "Authorization", action.Header.Authorization).body)
}
