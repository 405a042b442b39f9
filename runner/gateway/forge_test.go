package gateway_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/giturl"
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

func TestAnIssuedTokenIsAskedForEachTimeAndNeverShown(t *testing.T) {
	t.Parallel()
	issuing := forge(t, "https://example.com", "https://example.com/acme/api.git")
	var issued atomic.Int32
	issuing.Token, issuing.Issue = "", func(_ context.Context, repository giturl.URL) (string, error) {
		assert.Equal(t, "https://example.com/acme/api.git", repository.Clone())
		if n := issued.Add(1); n < 3 {
			return fmt.Sprint("issued-token-", n), nil
		}
		return "", errors.New("the App is not installed")
	}
	r := newRig(t, gateway.Config{Allow: patterns(t, "example.com"), Forges: []gateway.Forge{issuing}})
	sent := make(chan string, 1)
	r.host("443", func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		sent <- password
		say(w, request.Header.Get("Authorization")+" "+password)
	})

	r.get("https://example.com/acme/other" + refs)
	assert.Empty(t, <-sent)
	for _, want := range []string{"issued-token-1", "issued-token-2"} {
		assert.Equal(t, "Basic *** ***", strings.TrimSpace(r.get("https://example.com/ACME/api"+refs).body))
		assert.Equal(t, want, <-sent)
	}
	got := r.get("https://example.com/acme/api" + refs)
	assert.Equal(t, http.StatusBadGateway, got.StatusCode)
	assert.Contains(t, got.body, "could not get a token: the App is not installed")
}
