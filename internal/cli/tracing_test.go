package cli_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv/otlptest"
)

// endRun returns the key of a Session whose Run has ended.
func (r *rig) endRun() string {
	key := strings.TrimSpace(r.ok("create", "Paint a zebra"))
	r.ok("cancel", key)
	return key
}

func (r *rig) awaitTracing(pattern string) {
	require.EventuallyWithT(r.t, func(t *assert.CollectT) { assert.Regexp(t, pattern, r.run("tracing", "show").stdout) }, time.Minute, 20*time.Millisecond)
}

func TestTracing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withProject(repository(t, t.TempDir()))
	assert.Contains(t, r.ok("tracing", "show"), "Tracing is off")

	receiver := otlptest.New(t, "/v1/traces", "Bearer hunter2:a==")
	for _, stdin := range []string{
		utf16("\r\nauthorization:  Bearer hunter2:a== \r\n\r\nX-Team: a=b,c\r\n"),
		`export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20hunter2:a==, x-team=a"`,
	} {
		r.piping(stdin).ok("tracing", "set", "--endpoint", receiver.URL)
		key := r.endRun()
		root := receiver.Trace()[1]
		assert.Equal(t, key, root.Values["session.id"])
		assert.NotContains(t, root.Values, "input.value")
		r.awaitTracing(`^Endpoint +` + receiver.URL + `/v1/traces\nHeaders +2\nTraces +without tasks, code or output\nLast sent +just now\n$`)
	}
	assert.NotContains(t, r.ok("tracing", "show", "--json"), "hunter2")
	for _, stdin := range []string{"hunter2", "hunter2==", "Bearer hunter2: x", "key=hunter2%", "pk-lf-1:sk-lf-hunter2"} {
		assert.NotContains(t, r.piping(stdin).fails(1, "tracing", "set", "--endpoint", receiver.URL), "hunter2")
	}

	r.ok("tracing", "set", "--endpoint", receiver.URL)
	r.awaitTracing(`Last sent +nothing yet\nLast failure +just now · Run 1 of ` + r.endRun() + ` \(given up\): the endpoint answered 401`)
	r.ok("tracing", "off")
	r.ok("tracing", "off")
	assert.JSONEq(t, "{}", r.ok("tracing", "show", "--json"))
}

func TestTracingToLangfuse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.withProject(repository(t, t.TempDir()))
	receiver := otlptest.New(t, "/api/public/otel/v1/traces", "Basic "+base64.StdEncoding.EncodeToString([]byte("pk-lf-1-a:sk-lf-2-b")))
	for path, stdin := range map[string]string{
		"/":                "pk-lf-1-a:sk-lf-2-b\n",
		"/api/public/otel": "LANGFUSE_SECRET_KEY=\"sk-lf-2-b\"\r\nLANGFUSE_PUBLIC_KEY=\"pk-lf-1-a\"\r\n",
	} {
		r.piping(stdin).ok("tracing", "set", "--langfuse", "--content", "--endpoint", receiver.URL+path)
		r.endRun()
		assert.Equal(t, "Paint a zebra", receiver.Trace()[1].Values["input.value"])
		r.awaitTracing(`Last sent +just now`)
	}

	r.piping("sk-lf-2-b pk-lf-1-a").ok("tracing", "set", "--langfuse", "--endpoint", receiver.URL)
	receiver.Answer(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "4", request.Header.Get("X-Langfuse-Ingestion-Version"))
		w.Header().Set("Content-Type", "application/json")
	})
	r.endRun()
	r.awaitTracing(`Last sent +just now\n$`)

	for _, stdin := range []string{"", "sk-lf-2-b", "pk-lf-1:sk-lf-2\npk-lf-3:sk-lf-4"} {
		assert.Contains(t, r.piping(stdin).fails(1, "tracing", "set", "--langfuse", "--endpoint", receiver.URL), "one public key and one secret key")
	}
}
