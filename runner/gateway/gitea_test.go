package gateway_test

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/gateway"
)

// site is a real Gitea, with its repositories and package registries, under every name of a rig.
type site struct {
	*rig
	server *testenv.GiteaServer
	// The packages of these owners are open to all, and to the server's token alone.
	open, private string

	mu  sync.Mutex
	log []string // a line for each request: its status, target, credentials and encoding
}

// newSite gives Gitea's token to each Credential.
func newSite(t *testing.T, config gateway.Config) *site {
	s := &site{server: testenv.Gitea(t), open: unique(), private: unique()}
	for i := range config.Credentials {
		config.Credentials[i].Value = s.server.Token
	}
	s.rig = newRig(t, config)

	api, err := gitea.NewClient(s.server.URL, gitea.SetToken(s.server.Token), gitea.SetContext(t.Context()))
	require.NoError(t, err)
	for owner, visibility := range map[string]gitea.VisibleType{s.open: gitea.VisibleTypePublic, s.private: gitea.VisibleTypePrivate} {
		_, _, err = api.CreateOrg(gitea.CreateOrgOption{Name: owner, Visibility: visibility})
		require.NoError(t, err)
	}
	s.host("80", s.ServeHTTP)
	s.host("8080", s.ServeHTTP)
	s.hostHTTP2(s.ServeHTTP)
	return s
}

func (r *rig) hostHTTP2(handler http.HandlerFunc) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.EnableHTTP2 = quiet, true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	r.t.Cleanup(server.Close)
	r.place("443", server.Listener.Addr().String())
}

// ServeHTTP is the web server in front of Gitea, which puts the site's name in Gitea's links.
func (s *site) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	backend, _ := url.Parse(s.server.URL)
	links := strings.NewReplacer(s.server.URL, "https://"+request.Host, backend.Host, request.Host)
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.ModifyResponse = func(response *http.Response) error {
		s.note(request, response.StatusCode)
		if kind := response.Header.Get("Content-Type"); !strings.Contains(kind, "json") && !strings.Contains(kind, "html") {
			return nil
		}
		defer response.Body.Close()
		body := links.Replace(rest(response.Body))
		response.Body, response.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		response.Header.Set("Content-Length", strconv.Itoa(len(body)))
		return nil
	}
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy.ServeHTTP(w, request)
}

func (s *site) note(request *http.Request, status int) {
	key, _ := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if _, password, ok := request.BasicAuth(); ok {
		key = password
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, fmt.Sprintf("%d %s%s key=%s %s", status, request.Host, request.URL.RequestURI(), key, request.Header.Get("Content-Encoding")))
}

func (s *site) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

func (s *site) requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.log, "\n")
}

// assertKeptSecret checks that the real token fetched a file, which nothing less would have.
func (s *site) assertKeptSecret(b *box, file string) {
	s.t.Helper()
	found := regexp.MustCompile(`(?m)^200 (\S+` + regexp.QuoteMeta(file) + `) key=` + s.server.Token).FindStringSubmatch(s.requests())
	require.NotNil(s.t, found, s.requests())
	assert.NotContains(s.t, s.requests(), placeholder)
	for _, authorization := range []string{"", basic("reader:" + placeholder)} {
		answer := httptest.NewRecorder()
		s.ServeHTTP(answer, s.request(http.MethodGet, "https://"+found[1], "", "Authorization", authorization))
		assert.Equal(s.t, http.StatusUnauthorized, answer.Code)
	}
	b.assertNeverHeld(s.server.Token)
}

// publish uploads to a path under /api/packages.
func (s *site) publish(method, path, body string, headers ...string) {
	s.t.Helper()
	request := s.request(method, s.server.URL+"/api/packages/"+path, body, headers...)
	request.SetBasicAuth(s.server.User, s.server.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	require.Equal(s.t, http.StatusCreated, response.StatusCode, rest(response.Body))
}

// repository returns the "owner/name" of a new repository.
func (s *site) repository(name string, private bool, files map[string]string) string {
	_, err := s.server.CreateRepository(s.t.Context(), name, private, files)
	require.NoError(s.t, err)
	return s.server.User + "/" + name
}

func zipped(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		file, err := archive.Create(name)
		require.NoError(t, err)
		say(file, content)
	}
	require.NoError(t, archive.Close())
	return out.String()
}

// giteaForge has Gitea at example.com as the Organization's forge, with its token for one repository.
func giteaForge(t *testing.T, listed string) []gateway.Forge {
	server := testenv.Gitea(t)
	f := forge(t, "https://example.com", "https://example.com/"+server.User+"/"+listed)
	f.Username, f.Token = server.User, server.Token
	return []gateway.Forge{f}
}

// unique makes a name, as tests share one Gitea.
func unique() string { return "r" + strings.ToLower(rand.Text()) }
