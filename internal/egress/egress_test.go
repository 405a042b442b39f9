package egress_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/egress"
)

// standIn is a network on which every connection leads to the test's own server.
type standIn struct {
	names   map[string]string // addresses, separated by spaces
	server  *httptest.Server
	down    string // an address that refuses
	proxy   *url.URL
	dialled []string
}

func (n *standIn) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	for addr := range strings.FieldsSeq(n.names[host]) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	return addrs, nil
}

func (n *standIn) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	n.dialled = append(n.dialled, address)
	if address == n.down {
		return nil, io.ErrClosedPipe
	}
	return new(net.Dialer).DialContext(ctx, network, n.server.Listener.Addr().String())
}

func (n *standIn) Proxy(r *http.Request) (*url.URL, error) {
	if n.proxy != nil && r.URL.Hostname() == n.proxy.Hostname() { // as if in NO_PROXY
		return nil, nil
	}
	return n.proxy, nil
}

func newStandIn(t *testing.T, names map[string]string) *standIn {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, r.Host, " ", r.RequestURI)
	}))
	t.Cleanup(server.Close)
	return &standIn{names: names, server: server}
}

func get(t *testing.T, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestAddressRules(t *testing.T) {
	everything := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	for _, c := range []struct {
		addrs            string
		byDefault, local bool
	}{
		{"93.184.216.34 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822 2002:5db8:d822::1", true, true},
		{"10.0.0.1 172.16.0.1 192.168.1.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::", false, true},
		{"127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: ::127.0.0.1", false, false},
		{"169.254.1.1 fe80::1 fe80::1%eth0 64:ff9b::a9fe:101 fd00:ec2::254 168.63.129.16", false, false},
		{"100.64.0.1 0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255 198.18.0.1 2001::1 64:ff9b:1::1 fec0::1", false, false},
	} {
		for addr := range strings.FieldsSeq(c.addrs) {
			allowed := func(p egress.Policy) bool {
				_, err := p.On(&standIn{names: map[string]string{"name": addr}}).Resolve(t.Context(), "name")
				return err == nil
			}
			assert.Equal(t, c.byDefault, allowed(egress.Policy{}), addr)
			assert.Equal(t, c.local, allowed(egress.Policy{Local: true}), addr)
			assert.True(t, allowed(egress.Policy{Networks: everything}), addr)
		}
	}
}

func TestLoopbackMustBeWrittenAsSuch(t *testing.T) {
	n := &standIn{names: map[string]string{"LocalHost.": "127.0.0.1 ::1", "2130706433": "127.0.0.1"}}
	for host, literal := range map[string]bool{
		"LocalHost.": true, "127.0.0.2": true, "::1": true, "[::1]": true, "2130706433": false, "a.b.LocalHost.": true, "notlocalhost": false, "0.0.0.0": false,
	} {
		assert.Equal(t, literal, egress.IsLoopbackHost(host), host)
		_, err := egress.Policy{Local: true}.On(n).Resolve(t.Context(), host)
		assert.Equal(t, literal, err == nil, host)
		_, err = egress.Policy{}.On(n).Resolve(t.Context(), host)
		assert.Error(t, err, host)
	}
}

func TestRefusalNamesAFixThatWorks(t *testing.T) {
	n := &standIn{names: map[string]string{"inside": "64:ff9b::a00:1", "alias": "127.0.0.1"}}
	_, err := egress.Policy{}.On(n).Resolve(t.Context(), "inside")
	assert.ErrorContains(t, err, "--allow-network 10.0.0.1/32 or, on your own computer, --allow-local")
	_, err = egress.Policy{Networks: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}}.On(n).Resolve(t.Context(), "inside")
	assert.NoError(t, err)

	_, err = egress.Policy{}.On(n).Resolve(t.Context(), "alias")
	require.ErrorAs(t, err, new(*egress.RefusedError))
	assert.NotContains(t, err.Error(), "--allow-local")
	_, err = egress.Policy{}.On(n).Resolve(t.Context(), "unknown")
	assert.ErrorAs(t, err, new(*net.DNSError))
}

func TestClientDialsOnlyWhatItChecked(t *testing.T) {
	n := newStandIn(t, map[string]string{"api.test": "10.0.0.1 93.184.216.1 93.184.216.2"})
	n.down = "93.184.216.1:80"
	client := egress.Policy{}.On(n).HTTPClient()
	assert.Zero(t, client.Timeout)
	body, err := get(t, client, "http://api.test/a")
	require.NoError(t, err)
	assert.Equal(t, "api.test /a", body)

	n.names["api.test"] = "10.0.0.1"
	_, err = get(t, client, "http://api.test/a")
	require.ErrorAs(t, err, new(*egress.RefusedError))
	assert.Equal(t, []string{"93.184.216.1:80", "93.184.216.2:80"}, n.dialled)
}

func TestClientChecksTheTargetBehindAProxy(t *testing.T) {
	n := newStandIn(t, map[string]string{"api.test": "93.184.216.1", "mixed.test": "93.184.216.1 10.0.0.1", "proxy.test": "10.0.0.2"})
	n.proxy = &url.URL{Scheme: "http", Host: "proxy.test:3128"}
	client := egress.Policy{}.On(n).HTTPClient()
	body, err := get(t, client, "http://api.test/a")
	require.NoError(t, err)
	assert.Equal(t, "api.test http://api.test/a", body)

	for _, target := range []string{"https://mixed.test", "https://10.0.0.1", n.proxy.String()} {
		_, err = get(t, client, target)
		assert.ErrorAs(t, err, new(*egress.RefusedError), target)
	}
	assert.Equal(t, []string{"proxy.test:3128"}, n.dialled)
}

func TestLoopbackHostsNeverGoToTheProxy(t *testing.T) {
	n := newStandIn(t, map[string]string{"LocalHost.": "127.0.0.1"})
	n.proxy = &url.URL{Scheme: "http", Host: "proxy.test:3128"}
	for _, host := range []string{"api.localhost", "API.LocalHost.", "LocalHost.", "127.0.0.1"} {
		n.dialled = nil
		local := egress.Policy{Local: true}.On(n)
		_, err := get(t, local.HTTPClient(), "http://"+host)
		require.NoError(t, err, host)
		conn, err := local.Dial(t.Context(), host, 5432)
		require.NoError(t, err, host)
		conn.Close()
		_, err = get(t, local.Public().HTTPClient(), "http://"+host)
		assert.ErrorAs(t, err, new(*egress.RefusedError), host)
		assert.Equal(t, []string{"127.0.0.1:80", "127.0.0.1:5432"}, n.dialled, host)
	}
}

func TestOnlyTheOperatorLeavesNamesToTheProxy(t *testing.T) {
	n := newStandIn(t, map[string]string{"proxy.test": "10.0.0.2"})
	n.proxy = &url.URL{Scheme: "http", Host: "proxy.test:3128"}
	policy := egress.Policy{}.On(n)
	resolves := func(host string) bool { return policy.ProxyResolves(&url.URL{Scheme: "http", Host: host}) }
	_, err := get(t, policy.HTTPClient(), "http://api.test/a")
	require.ErrorContains(t, err, "set DEVBOXES_PROXY_RESOLVES=true")
	assert.False(t, resolves("api.test"))

	t.Setenv("DEVBOXES_PROXY_RESOLVES", "true")
	body, err := get(t, policy.HTTPClient(), "http://api.test/a")
	require.NoError(t, err)
	assert.Equal(t, "api.test http://api.test/a", body)
	assert.True(t, resolves("API.test."))
	for _, host := range []string{"10.0.0.1", "[fd12::1]", "10.1", "0xa.0x1", "１０.０.０.１", "wiki", "wiki.", "a.localhost", "proxy.test"} {
		_, err = get(t, policy.HTTPClient(), "http://"+host)
		require.Error(t, err, host)
		assert.NotContains(t, err.Error(), "DEVBOXES_PROXY_RESOLVES", host)
		assert.False(t, resolves(host), host)
	}
	assert.Equal(t, []string{"proxy.test:3128"}, n.dialled)
}

// blackHole is a network on which no dial is ever answered.
type blackHole struct {
	standIn
	dials atomic.Int32
}

func (n *blackHole) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	n.dials.Add(1)
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestARelayBoundsTheDialsOfAbandonedRequests(t *testing.T) {
	for _, proxy := range []*url.URL{nil, {Scheme: "http", Host: "proxy.test:3128"}} {
		synctest.Test(t, func(t *testing.T) {
			n := &blackHole{standIn: standIn{names: map[string]string{"api.test": "93.184.216.1"}, proxy: proxy}}
			client := &http.Client{Transport: egress.Policy{}.On(n).Relay(), Timeout: time.Millisecond}
			defer client.CloseIdleConnections()
			for range 1000 {
				_, err := get(t, client, "http://api.test")
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			assert.EqualValues(t, 256, n.dials.Load())
		})
	}
}

func TestRedirectsStayInOneOrigin(t *testing.T) {
	n := newStandIn(t, map[string]string{"api.test": "93.184.216.1", "sub.api.test": "93.184.216.1"})
	client := egress.Policy{}.On(n).HTTPClient()
	body, err := get(t, client, "http://api.test/?to=http://api.test:80/b")
	require.NoError(t, err)
	assert.Equal(t, "api.test:80 /b", body)

	for _, to := range []string{"http://sub.api.test", "http://api.test:81", "https://api.test"} {
		n.dialled = nil
		_, err = get(t, client, "http://api.test/?to="+to)
		assert.ErrorAs(t, err, new(*egress.RedirectError), to)
		assert.Len(t, n.dialled, 1)
	}
	_, err = get(t, client, "http://api.test"+strings.Repeat("/?to=", 7)+"/")
	assert.ErrorContains(t, err, "redirects")
}

func TestOnTheMachinesNetwork(t *testing.T) {
	server := newStandIn(t, nil).server
	_, err := get(t, egress.Policy{Local: true}.HTTPClient(), strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
	assert.NoError(t, err)
}
