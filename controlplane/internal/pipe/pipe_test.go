package pipe_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/internal/pipe"
)

func TestARefusalArrivesThoughTheBodyWasNotRead(t *testing.T) {
	calls := pipe.New()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "refused", http.StatusForbidden) })}
	go func() { _ = server.Serve(calls) }()
	defer server.Close()
	for i := range 300 {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, pipe.URL, strings.NewReader(strings.Repeat("x", i*100)))
		require.NoError(t, err)
		res, err := calls.Client(pipe.Origin{}).Do(req)
		require.NoError(t, err)
		text, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		require.Equal(t, "refused\n", string(text))
	}
}
