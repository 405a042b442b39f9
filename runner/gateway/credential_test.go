package gateway_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/runner/gateway"
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestAPlaceholderIsSwappedInHeadersAndTheQuery(t *testing.T) {
	longer := credential(t, "example.com")
	longer.Placeholder, longer.Value = placeholder+"5", "another value"
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com"), longer}})
	next := r.record("443")
	for sent, want := range map[string]string{
		"Bearer " + placeholder:       "Bearer " + secret,
		"Bearer " + placeholder + "5": "Bearer another value",
		"Basic " + placeholder:        "Basic " + secret,
		basic("user:" + placeholder):  basic("user:" + secret),
		basic(placeholder):            basic(secret),
		basic("user:own"):             basic("user:own"),
	} {
		r.get("https://example.com", "Authorization", sent)
		assert.Equal(t, want, next().Header.Get("Authorization"))
	}
	r.do(http.MethodGet, "https://example.com/"+placeholder+"?a=b&key="+placeholder, placeholder, "X-Key", placeholder)
	got := next()
	assert.Equal(t, secret, got.Header.Get("X-Key"))
	assert.Equal(t, url.Values{"a": {"b"}, "key": {secret}}, got.URL.Query())
	assert.Equal(t, "/"+placeholder, got.URL.Path)
	assert.Equal(t, placeholder, got.body)

	assert.Contains(t, r.get("https://example.com", "X-Key", strings.Repeat(placeholder+" ", 17)).body, "more than 16 times")
}

func TestAValueGoesToOneOrigin(t *testing.T) {
	other := credential(t, "other.example.com")
	other.Placeholder = "another-placeholder"
	r := newRig(t, gateway.Config{
		Allow:       patterns(t, "example.com:8443", "*.example.com"),
		Credentials: []gateway.Credential{credential(t, "example.com"), credential(t, "plain.test:8080"), credential(t, "*.example.com"), other},
	})
	next := r.record("80", "443", "8080", "8443")
	for url, want := range map[string]string{
		"https://example.com": secret, "http://plain.test:8080": secret,
		"http://example.com": placeholder, "https://example.com:8443": placeholder, "https://www.example.com": placeholder, "https://other.example.com": placeholder,
	} {
		r.get(url, "X-Key", placeholder)
		assert.Equal(t, want, next().Header.Get("X-Key"), url)
	}
	assert.Contains(t, r.get("http://example.com:443", "X-Key", placeholder).body, "only over TLS")

	conn := r.dial("plain.test:8080")
	say(conn, "AUTH "+placeholder+"\r\n")
	assert.Empty(t, rest(conn))
	assert.Contains(t, r.refusals(), "carries only HTTP")
}

func TestAValueGoesOnlyWithReadsUnlessWidened(t *testing.T) {
	wide := credential(t, "wide.example.com")
	wide.Writes = true
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com"), wide}})
	next := r.record("443")
	for _, c := range [][]string{
		{"POST", "/", "X-Key", placeholder},
		{"PUT", "/", "Authorization", basic("user:" + placeholder)},
		{"DELETE", "/?key=" + placeholder},
		{"GET", "/?_method=DELETE&key=" + placeholder},
		{"GET", "/", "X-Key", placeholder, "X-HTTP-Method-Override", "PUT"},
		{"GET", "/", "X-Key", placeholder, "Connection", "Upgrade", "Upgrade", "websocket"},
	} {
		got := r.do(c[0], "https://example.com"+c[1], "", c[2:]...)
		assert.Equal(t, http.StatusForbidden, got.StatusCode, c)
		assert.Contains(t, got.body, "devboxes secret set API_KEY --host example.com --writes")
		assert.Nil(t, next().Request, c)
	}
	assert.Equal(t, "ok", r.do(http.MethodPost, "https://example.com", "no placeholder").body)
	next()
	r.do(http.MethodPost, "https://wide.example.com", placeholder, "X-Key", placeholder)
	got := next()
	assert.Equal(t, secret, got.Header.Get("X-Key"))
	assert.Equal(t, placeholder, got.body)
}

func TestAnEchoIsMasked(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	r.host("443", func(w http.ResponseWriter, request *http.Request) {
		key := request.URL.Query().Get("key")
		w.Header().Set("Location", "/next?"+request.URL.RawQuery)
		w.Header().Set("Echo", basic(key))
		body := "[" + key + "] real"
		if request.URL.Path == "/sized" {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		} else {
			w.Header().Set("Trailer", "Last")
			defer w.Header().Set("Last", key)
		}
		say(w, body[:6])
		w.(http.Flusher).Flush()
		say(w, body[6:])
	})

	got := r.get("https://example.com/chunked?key=" + placeholder)
	assert.Equal(t, "[***] real", got.body)
	assert.Equal(t, "/next?key="+placeholder, got.Header.Get("Location"))
	assert.Equal(t, "Basic ***", got.Header.Get("Echo"))
	assert.Equal(t, placeholder, got.Trailer.Get("Last"))

	got = r.get("https://example.com/sized?key=" + placeholder)
	assert.Equal(t, "[***] real"+strings.Repeat(" ", len(secret)-3), got.body)
	assert.EqualValues(t, len(got.body), got.ContentLength)
	assert.Equal(t, got.ContentLength, r.do(http.MethodHead, "https://example.com/sized?key="+placeholder, "").ContentLength)
}

func TestAnArchiveIsNeverRewritten(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	const stored = "PK\x03\x04" + secret
	r.host("443", func(w http.ResponseWriter, _ *http.Request) { say(w, stored) })
	assert.Equal(t, stored, r.get("https://example.com").body)
}

func TestASandboxCannotAskForAnEchoThatEscapesTheMask(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	r.host("443", func(w http.ResponseWriter, request *http.Request) {
		echo := "key=" + request.Header.Get("X-Key") + request.URL.Query().Get("key")
		w.Header().Set("Asked-For", request.Header.Get("Accept-Encoding"))
		http.ServeContent(w, request, "", time.Time{}, strings.NewReader(echo))
	})
	asking := []string{"Accept-Encoding", "br", "Range", "bytes=4-9"}
	for _, got := range []answer{
		r.get("https://example.com", append(asking, "X-Key", placeholder)...),
		r.get("https://example.com/?key="+placeholder, asking...),
	} {
		assert.Equal(t, "key=***", strings.TrimSpace(got.body))
		assert.Empty(t, got.Header.Get("Asked-For"))
		assert.Empty(t, got.Header.Get("Accept-Ranges"))
	}

	got := r.get("https://example.com/?key=not-a-secret", asking...)
	assert.Equal(t, "not-a-", got.body)
	assert.Equal(t, "br", got.Header.Get("Asked-For"))
}

func TestAValueBoundWithHTTPSIsNeverSentInTheClear(t *testing.T) {
	bound := credential(t, "example.com:8080")
	bound.TLSOnly = true
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{bound}})
	assert.Contains(t, r.get("http://example.com:8080/", "Authorization", placeholder).body, "only over TLS")
}
