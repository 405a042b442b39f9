package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestAForgeThatOnlyARunnerReachesGetsItsPullRequest(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	w.stopControlPlane()
	w.config.Egress = egress.Policy{}
	w.startControlPlane(strings.TrimPrefix(w.url, "http://"))
	forge := testenv.Gitea(t)
	files := map[string]string{"README.md": "hello\n"}
	inside, err := forge.CreateRepository(w.ctx, "behind-firewall", true, files)
	require.NoError(t, err)
	beyond, err := forge.CreateRepository(w.ctx, "beyond-bounds", true, files)
	require.NoError(t, err)
	w.runner("one", "--only-repo", inside)

	w.pipe(forge.Token, "forge", "add", "gitea", "--url", forge.URL)
	w.cli("project", "create", "api", "--repo", inside)
	key := w.start(commandThenPublish("touch new"), "Add a file")
	assert.Contains(t, w.fails(key), "loopback address")

	w.pipe(forge.Token, "forge", "add", "gitea", "--url", forge.URL, "--through-runner")
	assert.Contains(t, w.cli("forge", "list"), "token, through a Runner")
	w.cli("send", key, "Try again")
	w.succeeds(key)
	pull, _, err := forge.API().GetPullRequest(forge.User, "behind-firewall", 1)
	require.NoError(t, err)
	assert.Equal(t, w.session(key).GetBranch(), pull.Head.Ref)

	w.cli("project", "create", "other", "--repo", beyond)
	assert.Contains(t, w.cli("workspace", "propose", "other", "--json"), "--only-repo does not allow")
}

// signingKey makes a key that Gitea knows as its user's, and returns its file and its fingerprint.
func (w *world) signingKey(forge *testenv.GiteaServer, name string) (file, fingerprint string) {
	w.t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testenv.Require(w.t, fmt.Errorf("ssh-keygen: %w", testenv.ErrMissing))
	}
	file = filepath.Join(w.Dir, name)
	keygen := func(stdin string, args ...string) string {
		cmd := exec.CommandContext(w.ctx, "ssh-keygen", append(args, "-f", file)...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.Output()
		require.NoError(w.t, err)
		return string(out)
	}
	keygen("", "-t", "ed25519", "-N", "")
	added, _, err := forge.API().CreatePublicKey(gitea.CreateKeyOption{Title: name, Key: keygen("", "-y")})
	require.NoError(w.t, err)

	// Gitea trusts a key once its owner has signed a challenge, which only its pages offer.
	cookies, err := cookiejar.New(nil)
	require.NoError(w.t, err)
	browse := func(method, path string, form url.Values, pattern string) string {
		request, err := http.NewRequestWithContext(w.ctx, method, forge.URL+path, strings.NewReader(form.Encode()))
		require.NoError(w.t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := (&http.Client{Jar: cookies}).Do(request)
		require.NoError(w.t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(w.t, err)
		found := regexp.MustCompile(pattern).FindSubmatch(page)
		require.NotNil(w.t, found, "%s has no %s", path, pattern)
		return string(found[1])
	}
	const keys = "/user/settings/keys"
	csrf := browse(http.MethodPost, "/user/login", url.Values{"user_name": {forge.User}, "password": {forge.Password}}, `csrfToken: '(.+?)'`)
	challenge := browse(http.MethodGet, keys+"?verify_ssh="+url.QueryEscape(added.Fingerprint), nil, `value="([0-9a-f]{64})"`)
	browse(http.MethodPost, keys, url.Values{
		"_csrf": {csrf}, "type": {"verify_ssh"}, "title": {"none"}, "content": {added.Key}, "fingerprint": {added.Fingerprint},
		"signature": {keygen(challenge, "-Y", "sign", "-n", "gitea")},
	}, `(has been verified)`)
	return file, added.Fingerprint
}

func TestCommitsAreSignedWithTheForgesKeyOrTheRunners(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	forge := testenv.Gitea(t)
	repository, err := forge.CreateRepository(w.ctx, "signed", true, map[string]string{"README.md": "hello\n"})
	require.NoError(t, err)
	user, _, err := forge.API().GetMyUserInfo()
	require.NoError(t, err)
	forgesKey, forgesPrint := w.signingKey(forge, "forge-key")
	runnersKey, runnersPrint := w.signingKey(forge, "runner-key")
	w.pipe(forge.Token, "forge", "add", "gitea", "--url", forge.URL, "--signing-key", forgesKey, "--author", "Teammate <"+user.Email+">")
	w.cli("project", "create", "api", "--repo", repository)
	signedBy := func(key, fingerprint string) {
		t.Helper()
		w.succeeds(key)
		branch, _, err := forge.API().GetRepoBranch(forge.User, "signed", w.session(key).GetBranch())
		require.NoError(t, err)
		assert.Equal(t, "Teammate", branch.Commit.Author.Name)
		assert.True(t, branch.Commit.Verification.Verified, branch.Commit.Verification.Reason)
		assert.Contains(t, branch.Commit.Verification.Reason, fingerprint)
	}

	first := w.runner("one")
	key := w.start(commandThenPublish(`echo "$DEVBOXES_MESSAGE" >> log.txt; env; cat .git/config`), "one")
	signedBy(key, forgesPrint)
	assert.NotRegexp(t, `PRIVATE KEY|\*\*\*`, w.output(key))

	require.NoError(t, first.Stop())
	w.runner("two", "--signing-key", runnersKey)
	w.cli("send", key, "two")
	signedBy(key, runnersPrint)
}

// nearExpiry returns the address of a GitHub whose clock is an hour ahead, so that each of its
// tokens looks to be at its end. A sandbox can use that address too.
func nearExpiry(t *testing.T, github *forgetest.GitHub) string {
	behind, err := url.Parse(github.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return strings.Replace(front.URL, "127.0.0.1", "github.localhost", 1)
}

func TestARunOutlastsTheTokensOfAGitHubApp(t *testing.T) {
	w := newWorld(t)
	github := forgetest.StartGitHub(t)
	site, app := nearExpiry(t, github), github.App()
	lib := site + "/" + github.User + "/lib"
	github.CreateRepository("lib", true, map[string]string{"lib.txt": "from the library\n"})
	direct := github.CreateRepository("api", true, map[string]string{"README.md": "hello\n"})
	clone := t.TempDir()
	w.git(clone, "clone", strings.Replace(direct, "://", "://user:"+github.Token+"@", 1), ".")
	w.git(clone, "submodule", "add", "../lib.git", "lib")
	w.git(clone, "commit", "-m", "Add the library")
	w.git(clone, "push")

	w.pipe(app.PrivateKey, "forge", "add", "github", "--url", site, "--app-id", strconv.FormatInt(app.ID, 10))
	assert.Contains(t, w.cli("forge", "list"), fmt.Sprintf("App %d as %s[bot]", app.ID, app.Slug))
	w.cli("project", "create", "api", "--repo", site+"/"+github.User+"/api", "--read", lib, "--blueprint", "quick", "--test", "cmp lib/lib.txt copy.txt")
	w.cli("project", "allow", "api", strings.TrimPrefix(site, "http://"))
	// Left to itself, git takes any name under localhost for the sandbox's own.
	git := "git -c http.curloptResolve=" + strings.TrimPrefix(site, "http://") + `:$(getent ahostsv4 github.localhost | head -1 | cut -d' ' -f1)`
	script, held := w.holdAt(0, modeltest.Sequence(shell(git+" clone "+lib+" /tmp/lib && cp /tmp/lib/lib.txt copy.txt"), finish("Copied.")))
	w.model(script)
	key := w.cli("create", "Copy it")
	receive(w, held.reached)
	github.ExpireTokens()
	held.release()

	log := w.succeeds(key)
	require.Len(t, github.PullRequests("api"), 1)
	assert.Equal(t, app.Slug+"[bot]", github.Git("api", "log", "-1", "--format=%an", w.session(key).GetBranch()))
	for _, token := range github.InstallationTokens() {
		assert.NotContains(t, log, token.Token)
		require.Len(t, token.Repositories, 1)
		assert.Equal(t, token.Repositories[0] == "api", token.Permissions["contents"] == "write")
	}
}

func TestAnAppThatMayNotChangeWorkflowsKeepsTheWorkUntilItMay(t *testing.T) {
	w := newWorld(t)
	github := forgetest.StartGitHub(t)
	github.SetAppPermission("workflows", "")
	w.pipe(github.App().PrivateKey, "forge", "add", "github", "--url", github.URL, "--app-id", strconv.FormatInt(github.App().ID, 10))
	w.cli("project", "create", "api", "--repo", github.CreateRepository("api", true, map[string]string{"README.md": "hello\n"}))
	key := w.start(commandThenPublish(`eval "$DEVBOXES_MESSAGE"`), "mkdir -p .github/workflows; echo kept >.github/workflows/ci.yml")
	w.pauses(key)
	w.cli("approve", key)
	assert.Contains(t, w.fails(key), ".github/workflows/ci.yml: the token lacks the `workflows` permission")

	github.SetAppPermission("workflows", "write")
	w.cli("send", key, "true")
	w.succeeds(key)
	assert.Equal(t, "kept", github.Git("api", "show", w.session(key).GetBranch()+":.github/workflows/ci.yml"))
}
