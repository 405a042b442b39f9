package repo

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The name never resolves, so only the pin can have led git to the server.
func TestGitConnectsToThePinnedAddress(t *testing.T) {
	t.Parallel()
	var asked atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Host)
		http.NotFound(w, r)
	}))
	defer server.Close()
	address, err := url.Parse(strings.Replace(server.URL, "127.0.0.1", "forge.invalid", 1))
	require.NoError(t, err)

	machine, err := inspectMachine()
	require.NoError(t, err)
	g := git{dir: t.TempDir(), machine: machine}
	require.NoError(t, g.reset())
	c := command("ls-remote", address.String())
	c.env = []string{"no_proxy=*"}
	c.config = []setting{{"http.curloptResolve", pin(address, []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()})}}
	require.ErrorContains(t, g.run(t.Context(), c), "not found")
	assert.Equal(t, address.Host, asked.Load())
}
