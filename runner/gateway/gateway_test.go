package gateway_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/gateway"
)

func TestNamesAndPortsAreRefusedUnlessAllowed(t *testing.T) {
	r := allowing(t, "*.example.com", "db.example.com:5432", "db.example.com:443")
	assert.Equal(t, []uint16{80, 443, 5432}, r.Lookup("db.example.com"))
	for _, name := range []string{"example.com", "example.com", "1.0.0.127", "\x1b[2J.example.com"} {
		assert.Empty(t, r.Lookup(name))
	}
	assert.Empty(t, rest(r.dial("other.test:443")))
	assert.Empty(t, rest(r.dial("www.example.com:5432")))

	var got []string
	for _, visit := range r.seen() {
		assert.NotEmpty(t, visit.Refusal)
		got = append(got, fmt.Sprint(visit.Host, " ", visit.Port, " ", visit.Allowable))
	}
	assert.Equal(t, []string{"example.com 0 true", "1.0.0.127 0 false", "invalid 0 false", "other.test 443 true", "www.example.com 5432 true"}, got)
	assert.Empty(t, r.questions())
}

func TestWatchHearsRepeatsAndVisitsAreBounded(t *testing.T) {
	r := allowing(t, "example.com")
	r.record("80")
	r.Lookup("old.test")
	r.Lookup("again.test")
	refused := r.Watch()
	assert.Empty(t, refused())
	r.Lookup("again.test")
	r.Lookup("again.test")
	assert.Equal(t, r.seen()[1:], refused())

	for i := range 2000 {
		r.Lookup(fmt.Sprintf("n%d.test", i))
	}
	r.get("http://example.com")
	require.Len(t, r.seen(), 502)
	assert.Equal(t, "*", r.seen()[500].Host)
	assert.Equal(t, gateway.Visit{Host: "example.com", Port: 80}, r.seen()[501])
	require.Len(t, refused(), 100)
	assert.Equal(t, "n1999.test", refused()[99].Host)
}

func TestTLSPassesThroughUntouched(t *testing.T) {
	for _, port := range []string{"443", "8443"} {
		r := allowing(t, "example.com:"+port)
		large := strings.Repeat("0123456789", 300_000)
		server := r.host(port, func(w http.ResponseWriter, request *http.Request) { say(w, rest(request.Body)) })
		got := r.do(http.MethodPut, "https://example.com:"+port, large)
		assert.True(t, large == got.body)
		assert.Equal(t, server.Certificate().Raw, got.TLS.PeerCertificates[0].Raw)
		assert.Len(t, r.seen(), 1)
		assert.Empty(t, r.refusals())
	}
}

func TestTheHelloMustNameTheHost(t *testing.T) {
	r := newRig(t, gateway.Config{Allow: patterns(t, "example.com"), Credentials: []gateway.Credential{credential(t, "api.example.com")}})
	for _, address := range []string{"example.com:443", "api.example.com:443"} {
		for _, name := range []string{"other.example.com", "10.0.0.1"} { // an address is sent as no name
			err := tls.Client(r.dial(address), &tls.Config{ServerName: name, RootCAs: r.roots}).HandshakeContext(t.Context())
			assert.ErrorContains(t, err, "unrecognized name")
		}
	}
	assert.Contains(t, r.refusals(), "does not name the host")
	assert.Empty(t, r.questions())
}

func TestAClientThatIsSlowToSpeakIsStillChecked(t *testing.T) {
	r := allowing(t, "example.com:7000")
	dialled, heard := make(chan bool), make(chan string)
	r.place("7000", listen(t, func(conn *net.TCPConn) {
		dialled <- true
		heard <- rest(conn)
	}))

	conn := r.dial("example.com:7000")
	<-dialled
	assert.Error(t, tls.Client(conn, &tls.Config{ServerName: "other.test"}).HandshakeContext(t.Context()))
	assert.Empty(t, <-heard)

	conn = r.dial("example.com:7000")
	<-dialled
	say(conn, "GET / HTTP/1.0\r\nHost: other.test\r\n\r\n")
	assert.Contains(t, rest(conn), "403")
	assert.Empty(t, <-heard)

	conn = r.dial("example.com:7000")
	<-dialled
	say(conn, "hello")
	require.NoError(t, conn.CloseWrite())
	assert.Equal(t, "hello", <-heard)
}

func greeter(conn *net.TCPConn) {
	say(conn, "220 ready\n")
	say(conn, "got "+rest(conn))
}

func assertGreeted(t *testing.T, conn *net.TCPConn) {
	in := bufio.NewReader(conn)
	greeting, err := in.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "220 ready\n", greeting)
	say(conn, "QUIT")
	require.NoError(t, conn.CloseWrite())
	assert.Equal(t, "got QUIT", rest(in))
}

func TestPlainTCP(t *testing.T) {
	r := allowing(t, "example.com:25", "example.com:6379")
	r.place("25", listen(t, greeter))
	assertGreeted(t, r.dial("example.com:25"))

	r.place("6379", listen(t, func(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }))
	for _, first := range []string{"\x00\x00\x00\x08\x04\xd2\x16\x2f", "GET key\r\n", "PING", "PRI * HTTP/2.0\r\n", "\x16\x00"} {
		conn := r.dial("example.com:6379")
		say(conn, first)
		assert.Equal(t, first, rest(io.LimitReader(conn, int64(len(first)))))
	}
}

func TestAddressesAreCheckedAfterResolving(t *testing.T) {
	r := newRig(t, gateway.Config{Allow: patterns(t, "*.example.com", "a.localhost"), Credentials: []gateway.Credential{credential(t, "api.example.com")}})
	r.names = map[string]string{"www.example.com": "10.0.0.1", "api.example.com": "10.0.0.1"}
	for _, url := range []string{"http://www.example.com", "https://api.example.com", "http://a.localhost"} {
		got := r.get(url)
		assert.Equal(t, http.StatusForbidden, got.StatusCode)
		assert.Contains(t, got.body, "--allow-network")
	}
	assert.Error(t, tls.Client(r.dial("www.example.com:443"), &tls.Config{ServerName: "www.example.com"}).HandshakeContext(t.Context()))
	assert.Contains(t, r.seen()[3].Refusal, "a private address")
	assert.Equal(t, []string{"www.example.com", "api.example.com", "www.example.com"}, r.questions())
}

func TestThroughTheMachinesProxy(t *testing.T) {
	r := newRig(t, gateway.Config{Allow: patterns(t, "example.com", "example.com:25"), Credentials: []gateway.Credential{credential(t, "api.example.com")}})
	targets := map[string]string{"example.com:25": listen(t, greeter)}
	secure := r.host("443", func(w http.ResponseWriter, _ *http.Request) { say(w, "secure") }).Listener.Addr().String()
	targets["example.com:443"], targets["api.example.com:443"] = secure, secure
	r.host("3128", func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Header.Get("Proxy-Authorization") != basic("runner:p@ss"):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case request.Method != http.MethodConnect:
			say(w, "proxied "+request.RequestURI)
		default:
			tunnel(t, w, targets[request.Host])
		}
	})
	r.proxy = &url.URL{Scheme: "http", Host: "proxy.test:3128", User: url.UserPassword("runner", "p@ss")}
	assert.Equal(t, "secure", r.get("https://example.com").body)
	assert.Equal(t, "secure", r.get("https://api.example.com").body)
	assert.Equal(t, "proxied http://example.com/a%2fb", r.get("http://example.com/a%2fb").body)
	assertGreeted(t, r.dial("example.com:25"))
	assert.NotContains(t, strings.Join(r.questions(), " "), "93.184.216.34")

	wrong := allowing(t, "example.com", "*.example.com:25")
	wrong.servers, wrong.names = r.servers, map[string]string{"inside.example.com": "10.0.0.1"}
	wrong.proxy = &url.URL{Scheme: "http", Host: "proxy.test:3128", User: url.UserPassword("runner", "mistyped")}
	assert.Equal(t, http.StatusBadGateway, wrong.get("http://example.com").StatusCode)
	assert.Empty(t, rest(wrong.dial("mail.example.com:25")))
	assert.Empty(t, rest(wrong.dial("inside.example.com:25")))
	assert.Contains(t, wrong.seen()[1].Refusal, "proxy.test:3128: it answered 407")
	assert.Contains(t, wrong.seen()[2].Refusal, "a private address")
	assert.NotContains(t, wrong.refusals(), "mistyped")
}

func tunnel(t *testing.T, w http.ResponseWriter, target string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	require.NoError(t, err)
	defer conn.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	require.NoError(t, err)
	defer server.Close()
	say(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, conn)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, server)
}

type stream struct{ *yamux.Stream }

func (s stream) CloseWrite() error { return s.Close() }

// A yamux stream stays readable after Close, and here the sandbox never hangs up.
func TestServeEndsWithItsContextOrTheGateway(t *testing.T) {
	near, far := net.Pipe()
	guest, err := yamux.Client(near, nil)
	require.NoError(t, err)
	runner, err := yamux.Server(far, nil)
	require.NoError(t, err)
	defer guest.Close()
	defer runner.Close()

	for port, first := range map[uint16]string{25: "", 80: "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n"} {
		for _, byClose := range []bool{false, true} {
			r := allowing(t, "example.com", "example.com:25")
			r.record("80")
			r.place("25", listen(t, greeter))
			program, err := guest.OpenStream()
			require.NoError(t, err)
			conn, err := runner.AcceptStream()
			require.NoError(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			done := make(chan bool)
			go func() {
				r.Serve(ctx, stream{conn}, "example.com", port)
				close(done)
			}()
			say(program, first)
			require.NotEmpty(t, rest(io.LimitReader(program, 1)))
			if byClose {
				r.Close()
			} else {
				cancel()
			}
			<-done
			cancel()
		}
	}
}

type pipe struct{ net.Conn }

func (pipe) CloseWrite() error { return nil }

func TestConnectionsAreBounded(t *testing.T) {
	r := allowing(t, "example.com")
	for range 1024 {
		near, far := net.Pipe()
		go r.Serve(t.Context(), pipe{far}, "example.com", 80)
		say(near, "G") // returns once the gateway has read it
	}
	assert.Empty(t, r.refusals())
	assert.Empty(t, rest(r.dial("example.com:80")))
	assert.Contains(t, r.refusals(), "1024 connections")
}

// script is a sandbox that says its piece and hangs up.
type script struct {
	pipe
	in io.Reader
}

func (s script) Read(p []byte) (int, error) { return s.in.Read(p) }
func (script) Write(p []byte) (int, error)  { return len(p), nil }

// No bytes may crash or hang the gateway, or make it ask about another host.
func FuzzServe(f *testing.F) {
	for _, seed := range []string{
		"", "G", "\x16\x03\x01\xff\xff\x01", "\x16\x03\x01\x00\x04\x01\xff\xff\xff", "SSH-2.0-x\r\n", "OPTIONS * HTTP/1.1\r\nHost: example.com\r\n\r\n",
		"GET http://other.test/ HTTP/1.1\r\nHost: example.com\r\n\r\n", "GET /%2f|?a=" + placeholder + " HTTP/1.0\r\nAuthorization: Basic =\r\n\r\n",
		"POST /a/b/info/lfs/objects/batch HTTP/1.0\r\nContent-Type: application/vnd.git-lfs+json\r\nContent-Length: 2\r\n\r\n{}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		r := newRig(t, gateway.Config{
			Allow:       patterns(t, "example.com", "example.com:7000", "git.test"),
			Credentials: []gateway.Credential{credential(t, "example.com:8080")},
			Forges:      []gateway.Forge{forge(t, "http://git.test", "http://git.test/a/b")},
		})
		for port, name := range map[uint16]string{443: "example.com", 7000: "example.com", 8080: "example.com", 80: "git.test"} {
			_, far := net.Pipe()
			r.Serve(t.Context(), script{pipe{far}, strings.NewReader(input)}, name, port)
		}
		for _, question := range r.questions() {
			assert.Regexp(t, `^(example\.com|git\.test|93\.184\.216\.34:(443|7000|8080|80))$`, question)
		}
	})
}
