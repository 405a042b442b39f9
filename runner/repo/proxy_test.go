package repo_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/runner/repo"
)

var errNoNames = errors.New("only the proxy resolves names")

// behindProxy is a network with no way out but its proxy.
type behindProxy struct{ proxy *url.URL }

func (behindProxy) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errNoNames
}

func (behindProxy) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

func (n behindProxy) Proxy(*http.Request) (*url.URL, error) { return n.proxy, nil }

func TestAProxyMayResolveTheRemotesName(t *testing.T) {
	remote, _ := onGitea(t, true, readme)
	server, path := inFrontOf(t, remote, func(_ http.ResponseWriter, r *http.Request) bool {
		assert.Equal(t, "forge.invalid", r.URL.Host)
		return false
	})
	server.Start()
	proxy, err := url.Parse(server.URL)
	require.NoError(t, err)
	t.Setenv("http_proxy", server.URL)
	store, err := repo.NewStore(t.TempDir(), egress.Policy{}.On(behindProxy{proxy}))
	require.NoError(t, err)
	remote.URL = remoteAt(t, "http://forge.invalid"+path).URL

	t.Setenv("DEVBOXES_PROXY_RESOLVES", "false")
	_, err = store.Open(t.Context(), remote, nil)
	require.ErrorIs(t, err, errNoNames)

	t.Setenv("DEVBOXES_PROXY_RESOLVES", "true")
	assert.NoError(t, open(t, store, remote, nil).CheckPush(t.Context()))
}
