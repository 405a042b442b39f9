//go:debug x509usefallbackroots=1

package gateway_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/gateway"
)

const (
	placeholder = "devboxes-placeholder-1234"
	secret      = "real/value+of the=key"
)

var (
	// publicRoot vouches for httptest's servers, as example.com and *.example.com.
	publicRoot *x509.Certificate
	// publicRoots stands for the machine's.
	publicRoots = x509.NewCertPool()

	quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
)

func TestMain(m *testing.M) {
	server := httptest.NewTLSServer(nil)
	publicRoot = server.Certificate()
	publicRoots.AddCert(publicRoot)
	server.Close()
	x509.SetFallbackRoots(publicRoots)
	testenv.Main(m)
}

// internet is a stand-in resolver and dialer. Whatever the address, it dials only the test's own
// servers, chosen by port.
type internet struct {
	mu      sync.Mutex
	servers map[string]string // by port
	names   map[string]string // any other is public
	proxy   *url.URL
	asked   []string // names resolved and addresses dialled
}

func (n *internet) note(s string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(n.asked, s)
}

func (n *internet) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	n.note(host)
	if addr, ok := n.names[host]; ok {
		return []netip.Addr{netip.MustParseAddr(addr)}, nil
	}
	return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
}

func (n *internet) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	n.note(address)
	_, port, _ := net.SplitHostPort(address)
	n.mu.Lock()
	server, ok := n.servers[port]
	n.mu.Unlock()
	if !ok {
		return nil, &net.AddrError{Err: "nothing listens", Addr: address}
	}
	return new(net.Dialer).DialContext(ctx, network, server)
}

func (n *internet) Proxy(*http.Request) (*url.URL, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.proxy, nil
}

func (n *internet) useProxy(proxy *url.URL) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.proxy = proxy
}

func (n *internet) questions() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.asked)
}

// rig is a Gateway, with the sandbox's side of it.
type rig struct {
	*gateway.Gateway
	*internet
	t      testing.TB
	client *http.Client
	roots  *x509.CertPool

	lock   sync.Mutex
	doors  map[string]string
	visits []gateway.Visit
}

func newRig(t testing.TB, config gateway.Config) *rig {
	r := &rig{t: t, internet: &internet{servers: map[string]string{}}, doors: map[string]string{}, roots: publicRoots.Clone()}
	config.Egress = config.Egress.On(r.internet)
	config.OnVisit = func(visit gateway.Visit) {
		r.lock.Lock()
		defer r.lock.Unlock()
		r.visits = append(r.visits, visit)
	}
	r.Gateway = gateway.New(config)
	t.Cleanup(r.Close)
	require.True(t, r.roots.AppendCertsFromPEM(r.Authority()))
	r.client = &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: r.roots}, DisableCompression: true,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, r.door(address))
			},
		},
	}
	return r
}

func patterns(t testing.TB, list ...string) (all []hosts.Pattern) {
	for _, s := range list {
		p, err := hosts.Parse(s)
		require.NoError(t, err)
		all = append(all, p)
	}
	return all
}

func allowing(t testing.TB, list ...string) *rig {
	return newRig(t, gateway.Config{Allow: patterns(t, list...)})
}

func credential(t testing.TB, host string) gateway.Credential {
	return gateway.Credential{Name: "API_KEY", Host: patterns(t, host)[0], Placeholder: placeholder, Value: secret}
}

// listen serves each connection to a new loopback address.
func listen(t testing.TB, serve func(*net.TCPConn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener.Addr().String()
}

// door does the guest's part: it returns a loopback address that leads to Serve.
func (r *rig) door(address string) string {
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.doors[address] == "" {
		name, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		r.doors[address] = listen(r.t, func(conn *net.TCPConn) { r.Serve(context.Background(), conn, name, uint16(number)) })
	}
	return r.doors[address]
}

func (r *rig) dial(address string) *net.TCPConn {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.door(address))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func (r *rig) place(port, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[port] = address
}

// host starts a server on a port of the stand-in: with TLS if the port ends in 443.
func (r *rig) host(port string, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = quiet
	if strings.HasSuffix(port, "443") {
		server.StartTLS()
	} else {
		server.Start()
	}
	r.t.Cleanup(server.Close)
	r.place(port, server.Listener.Addr().String())
	return server
}

// arrival is a request as a server received it.
type arrival struct {
	*http.Request
	body string
}

// record starts a server that answers "ok", and returns a function that takes its next request, if any.
func (r *rig) record(ports ...string) func() arrival {
	arrivals := make(chan arrival, 100)
	for _, port := range ports {
		r.host(port, func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			arrivals <- arrival{request, string(body)}
			say(w, "ok")
		})
	}
	return func() (next arrival) {
		select {
		case next = <-arrivals:
		default:
		}
		return next
	}
}

func say(w io.Writer, s string) { _, _ = io.WriteString(w, s) }

type answer struct {
	*http.Response
	body string
}

// request takes headers as names and values in turn.
func (r *rig) request(method, url, body string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, strings.NewReader(body))
	require.NoError(r.t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (r *rig) do(method, url, body string, headers ...string) answer {
	r.t.Helper()
	response, err := r.client.Do(r.request(method, url, body, headers...))
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return answer{response, string(text)}
}

func (r *rig) get(url string, headers ...string) answer {
	r.t.Helper()
	return r.do(http.MethodGet, url, "", headers...)
}

func (r *rig) seen() []gateway.Visit {
	r.lock.Lock()
	defer r.lock.Unlock()
	return slices.Clone(r.visits)
}

// refusals is the text of all of them.
func (r *rig) refusals() string {
	var all strings.Builder
	for _, visit := range r.seen() {
		all.WriteString(visit.Refusal)
	}
	return all.String()
}

// rest reads until the connection ends, by a reset too.
func rest(conn io.Reader) string {
	text, _ := io.ReadAll(conn)
	return string(text)
}
