package cli_test

import (
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zalando/go-keyring"

	"github.com/devboxes/devboxes/internal/cli/home"
)

// visitor is a browser, as far as its cookies and forms go.
type visitor struct {
	t *testing.T
	*http.Client
}

func newVisitor(t *testing.T) visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return visitor{t, &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// visit returns the address at which the browser comes to rest.
func (v visitor) visit(method, address string, form url.Values) *url.URL {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, strings.TrimSpace(address), strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Do(request)
	require.NoError(v.t, err)
	response.Body.Close()
	require.Equal(v.t, http.StatusOK, response.StatusCode, address)
	if onward, ok := strings.CutPrefix(response.Header.Get("Refresh"), "0; url="); ok {
		return v.visit(http.MethodGet, onward, nil)
	}
	return response.Request.URL
}

// answer runs `login`, and answers it on the page that it names.
func (v visitor) answer(s shell, answer string, args ...string) result {
	v.t.Helper()
	login := s.start(append([]string{"login"}, args...)...)
	login.await(&login.stderr, "http://")
	page, method := regexp.MustCompile(`http://\S+`).FindString(login.stderr.String()), http.MethodGet
	if strings.Contains(page, "/sso/") {
		method = http.MethodPost
	}
	confirm := v.visit(method, page, nil)
	v.visit(http.MethodPost, confirm.String(), url.Values{"code": {confirm.Query().Get("code")}, "answer": {answer}})
	return login.wait()
}

func (r *rig) operator() shell {
	return newShell(r.t).with("DEVBOXES_DATABASE_URL", r.config.DatabaseURL).with("DEVBOXES_ENCRYPTION_KEY", r.config.Key.Encode()).
		with("DEVBOXES_PUBLIC_URL", r.address)
}

func (r *rig) visitorFor(args ...string) visitor {
	v := newVisitor(r.t)
	v.visit(http.MethodPost, r.operator().ok(append([]string{"server", "sign-in-link"}, args...)...), nil)
	return v
}

func TestLoginAndSeveralOrganizations(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s, owner := newShell(t), r.visitorFor("owner@example.com", "--owner-of", "acme")
	assert.Contains(t, s.fails(2, "login"), "devboxes login URL")
	assert.Contains(t, owner.answer(s, "deny", r.address).stderr, "was denied")
	assert.Contains(t, owner.answer(s, "approve", r.address+"/").stderr, "Signed in as owner@example.com. The sign-in is in a private file.\nYou are in acme")

	s.ok("organization", "create", "Second")
	assert.Regexp(t, `acme +owner *\nsecond +owner +current`, s.ok("organization", "list"))
	assert.Regexp(t, `Organization +acme`, s.with("DEVBOXES_ORGANIZATION", "ACME\r").ok("whoami"))
	link := s.ok("invitation", "create", "colleague@example.com", "--role", "viewer")
	assert.Regexp(t, `colleague@example.com +viewer +owner@example.com`, s.ok("invitation", "list"))
	assert.Contains(t, s.fails(1, "organization", "switch", "third"), "no Organization named third")
	s.ok("organization", "switch", "Acme")
	assert.Regexp(t, `Organization +acme`, s.ok("whoami"))
	s.ok("invitation", "create", "colleague@example.com")

	theirs := newShell(t).with("DEVBOXES_URL", r.address)
	assert.Contains(t, r.visitorFor("colleague@example.com").answer(theirs, "approve").stderr, "devboxes invitation accept acme")
	theirs.ok("invitation", "accept", link)
	assert.Regexp(t, `(?s)viewer.*Organization +second`, theirs.ok("whoami"))
	s.ok("invitation", "delete", "colleague@example.com")
	assert.Contains(t, theirs.fails(1, "invitation", "accept", "acme"), "no such invitation")

	browser := regexp.MustCompile(`(?m)^(\S+) .*Go-http-client`).FindStringSubmatch(s.ok("login", "--list"))
	s.ok("logout", browser[1])
	assert.NotContains(t, s.ok("login", "--list"), browser[1])
	stored, err := home.Dir(filepath.Join(s.env["HOME"], ".devboxes")).Stored()
	require.NoError(t, err)
	s.ok("logout")
	assert.Contains(t, s.fails(1, "whoami"), "not signed in: run")
	assert.Contains(t, r.with("DEVBOXES_TOKEN", stored.Token).fails(1, "whoami"), "was revoked")

	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	assert.Contains(t, s.fails(1, "login", other.URL), "did not answer as a control plane does")
	r.stop()
	assert.Contains(t, s.fails(1, "login", r.address), "cannot reach")
	assert.Contains(t, theirs.fails(1, "logout"), "gone from this machine, but was not revoked")
}

// It is not parallel, since the library's stand-in for a keyring is global.
func TestASignInStaysInTheKeyring(t *testing.T) {
	keyring.MockInit()
	r := newRig(t)
	s := newShell(t).with("DEVBOXES_KEYRING", "").with("DBUS_SESSION_BUS_ADDRESS", "unused by the mock")
	dir, owner := home.Dir(filepath.Join(s.env["HOME"], ".devboxes")), r.visitorFor("--owner-of", "acme")
	assert.Contains(t, owner.answer(s, "approve", r.address).stderr, "in the system keyring")
	file, err := os.ReadFile(dir.Path("sign-in.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(file), "dvb_")
	s.ok("organization", "switch", "acme")
	s.ok("whoami")

	stored, err := dir.Stored()
	require.NoError(t, err)
	s.ok("logout")
	_, err = stored.Secret()
	require.ErrorIs(t, err, keyring.ErrNotFound)

	keyring.MockInitWithError(errors.New("locked"))
	require.NoError(t, dir.Store(stored))
	assert.Contains(t, s.fails(1, "whoami"), "unlock it")
	assert.Contains(t, owner.answer(s, "approve").stderr, "in a private file")
	s.ok("whoami")
}

func TestSigningInThroughProviders(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	defer provider.Server.Close()
	r := newRig(t)
	r.stop()
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte("\ufeff"+provider.ClientSecret+"\r\n"), 0o600))
	server := r.operator().with("DEVBOXES_OIDC_CLIENT_SECRET_FILE", secret).with("DEVBOXES_OIDC_CLIENT_ID", provider.ClientID).with("DEVBOXES_OPEN_SIGN_UP", "true").
		start("server", "--listen", r.address, "--oidc-issuer", provider.Issuer()+"/", "--json")
	server.await(&server.stdout, r.address)
	assert.Equal(t, "/account", newVisitor(t).visit(http.MethodGet, "http://"+r.address+"/sign-in/oidc", nil).Path)
	server.interrupt()
	server.wait()

	r.serve()
	r.piping(provider.ClientSecret).ok("sso", "set", "--issuer", provider.Issuer(), "--client-id", provider.ClientID)
	assert.Contains(t, r.fails(1, "sso", "require"), "sign in through the provider first")
	s := newShell(t)
	require.Zero(t, r.visitorFor("--owner-of", "acme").answer(s, "approve", r.address, "--sso", "Acme").status)
	s.ok("sso", "require")
	assert.Regexp(t, `Use +required`, s.ok("sso", "show"))
	s.ok("sso", "require", "--off")
	s.ok("sso", "delete")
	assert.Empty(t, s.ok("sso", "show"))
}

func TestHalfASignInSettingIsRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t).with("DEVBOXES_DATABASE_URL", "unused")
	s = s.with("DEVBOXES_ENCRYPTION_KEY", s.ok("server", "generate-key"))
	assert.Contains(t, s.fails(2, "server", "--github-client-id", "id"), "needs --public-url")
	assert.Contains(t, s.with("DEVBOXES_OPEN_SIGN_UP", "maybe").fails(2, "server"), "true or false")
	for line, words := range map[string]string{
		"--github-client-id id":                                       "DEVBOXES_GITHUB_CLIENT_SECRET_FILE",
		"--github-url git.example.com":                                "needs --github-client-id",
		"--oidc-client-id id":                                         "needs --oidc-issuer",
		"--oidc-client-id id --oidc-issuer http://id.example.com":     "https://",
		"--smtp-url smtp://mail.example.com":                          "needs --mail-from",
		"--mail-from a@example.com --smtp-url mail.example.com:587":   "give smtp://",
		"--mail-from a@example.com --smtp-url smtp://u:hunter2@mail":  "leave the password out",
		"--mail-from a@example.com --smtp-url smtps://u@a.example@ml": "DEVBOXES_SMTP_PASSWORD",
		"--mail-from devboxes --smtp-url smtp://mail.example.com":     "give an address",
	} {
		said := s.fails(2, strings.Fields("server --public-url devboxes.example.com "+line)...)
		assert.Contains(t, said, words, line)
		assert.NotContains(t, said, "hunter2")
	}
}
