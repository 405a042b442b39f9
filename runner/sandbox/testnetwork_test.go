package sandbox_test

import (
	"context"
	"encoding/pem"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/sandbox"
)

type handler func(context.Context, sandbox.Conn)

// A testNetwork allows the names and ports that it has handlers for. example.com, the name in
// httptest's certificate, leads to web servers on loopback.
type testNetwork struct {
	hosts     map[string]map[uint16]handler
	authority []byte
	warnings  chan string

	mu    sync.Mutex
	asked []string
}

func newNetwork(t testing.TB, hosts map[string]map[uint16]handler) *testNetwork {
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/repo/info/refs":
			_, _ = io.WriteString(w, strings.Repeat("a", 40)+"\trefs/heads/hello\n")
		case "/repo/HEAD":
			_, _ = io.WriteString(w, "ref: refs/heads/hello\n")
		default:
			_, _ = io.WriteString(w, "hello "+r.Host)
		}
	})
	plain, secure := httptest.NewServer(site), httptest.NewTLSServer(site)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	n := &testNetwork{
		hosts:     map[string]map[uint16]handler{"example.com": {80: forward(plain), 443: forward(secure)}},
		authority: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}),
		warnings:  make(chan string, 10),
	}
	maps.Copy(n.hosts, hosts)
	return n
}

func forward(server *httptest.Server) handler {
	return func(ctx context.Context, conn sandbox.Conn) {
		upstream, err := new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() {
			_, _ = io.Copy(upstream, conn)
			_ = upstream.(*net.TCPConn).CloseWrite()
		}()
		_, _ = io.Copy(conn, upstream)
	}
}

func say(text string) handler {
	return func(_ context.Context, conn sandbox.Conn) { _, _ = io.WriteString(conn, text) }
}

func (n *testNetwork) Authority() []byte { return n.authority }

func (n *testNetwork) Lookup(name string) []uint16 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(n.asked, name)
	return slices.Sorted(maps.Keys(n.hosts[name]))
}

func (n *testNetwork) Serve(ctx context.Context, conn sandbox.Conn, name string, port uint16) {
	defer conn.Close()
	if serve := n.hosts[name][port]; serve != nil {
		serve(ctx, conn)
	}
}

// lookups returns the names that were asked about since the last call.
func (n *testNetwork) lookups() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	asked := n.asked
	n.asked = nil
	return slices.Compact(asked)
}

func (r rig) openWith(t *testing.T, network *testNetwork) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Open(t.Context(), r.driver(t), sandbox.Spec{
		Image: r.Image, Network: network, Warn: func(why string) { network.warnings <- why },
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, box.Close()) })
	return box
}
