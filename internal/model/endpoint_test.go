package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

var paths = map[model.API]string{model.Messages: "/messages", model.Responses: "/responses", model.Chat: "/chat/completions"}

func TestAnySpellingOfAURLWorks(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, api model.API) {
		_, server := start(t, api, modeltest.Sequence(modeltest.Turn{Text: "Hello."}))
		for _, ending := range []string{"", "/", "/v1", "/v1/", "/v1\r\n", "/v1" + paths[api], "/v1" + paths[api] + "/"} {
			client, err := model.New(model.Endpoint{API: api, URL: " " + server.URL + ending, Key: "\ufeff" + key + "\r\n"})
			require.NoError(t, err)
			_, err = client.Complete(t.Context(), task())
			assert.NoError(t, err, "%q", ending)
		}
	})
}

func TestBaseURL(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		api           model.API
		address, want string
	}{
		{model.Messages, "", "https://api.anthropic.com"},
		{model.Responses, "", "https://api.openai.com/v1"},
		{model.Messages, "https://gateway.example.com/anthropic/v1/", "https://gateway.example.com/anthropic"},
		{model.Chat, "HTTPS://Models.Example.com/api", "https://models.example.com/api/v1"},
		{model.Chat, "https://example.com/v1beta/openai/", "https://example.com/v1beta/openai"},
		{model.Chat, "https://example.com/inference/chat/completions", "https://example.com/inference"},
	} {
		got, err := model.BaseURL(tc.api, tc.address)
		require.NoError(t, err)
		assert.Equal(t, tc.want, got)
	}
}

func TestNewRefusesABadEndpoint(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		endpoint model.Endpoint
		want     string
	}{
		{model.Endpoint{API: "grpc", Key: key}, "use messages, responses or chat"},
		{model.Endpoint{API: model.Chat, URL: "localhost:11434"}, "not a web address"},
		{model.Endpoint{API: model.Chat, URL: key}, "not a web address"},
		{model.Endpoint{API: model.Chat, URL: "https://me:" + key + "@example.com"}, "give the key separately"},
		{model.Endpoint{API: model.Chat, URL: "https://example.com/v1?key=" + key}, "give the key separately"},
		{model.Endpoint{API: model.Messages, URL: "https://example.com/v1/chat/completions"}, "use --api chat"},
		{model.Endpoint{API: model.Messages}, "needs a key"},
		{model.Endpoint{API: model.Messages, Key: key + "\nX-Other: 1"}, "copy the key again"},
	} {
		_, err := model.New(tc.endpoint)
		require.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), key)
	}
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	const secret = "from-the-host"
	hosts := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the host's own base URL was used") }))
	defer hosts.Close()
	for _, maker := range []string{"OPENAI", "ANTHROPIC"} {
		for _, name := range []string{"API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "PROFILE", "WORKSPACE_ID"} {
			t.Setenv(maker+"_"+name, secret)
		}
		t.Setenv(maker+"_CUSTOM_HEADERS", "X-Host: "+secret)
		t.Setenv(maker+"_BASE_URL", hosts.URL)
	}

	for api := range paths {
		for _, key := range []string{key, ""} {
			server := modeltest.Start(key, modeltest.Sequence(modeltest.Turn{Text: "Hello."}))
			t.Cleanup(server.Close)
			var sent http.Header
			client, err := model.New(model.Endpoint{API: api, URL: server.URL, Key: key, HTTP: through(func(r *http.Request) (*http.Response, error) {
				sent = r.Header
				return http.DefaultTransport.RoundTrip(r)
			})})
			require.NoError(t, err)
			_, err = client.Complete(t.Context(), task())
			require.NoError(t, err)

			assert.NotContains(t, fmt.Sprint(sent), secret)
			assert.NotContains(t, string(server.Requests()[0].Body), secret)
			if key == "" {
				assert.NotContains(t, sent, "Authorization")
				assert.NotContains(t, sent, "X-Api-Key")
			}
		}
	}
}

func TestTheKeyDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, api model.API) {
		_, elsewhere := start(t, api, modeltest.Sequence(modeltest.Turn{Text: "Hello."}))
		moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/v1"+paths[api], http.StatusTemporaryRedirect))
		defer moved.Close()

		client, err := model.New(model.Endpoint{API: api, URL: moved.URL, Key: key})
		require.NoError(t, err)
		_, err = client.Complete(t.Context(), task())
		require.ErrorContains(t, err, "redirects to "+elsewhere.URL)
		assert.Empty(t, elsewhere.Requests())
		assert.Empty(t, elsewhere.Refusals())
	})
}
