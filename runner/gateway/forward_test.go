package gateway_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/devboxes/devboxes/runner/gateway"
)

// eachWay runs a test wherever the gateway reads requests.
func eachWay(t *testing.T, test func(t *testing.T, r *rig, port, base string)) {
	for name, way := range map[string][2]string{
		"plain": {"80", "http://example.com"}, "HTTP1": {"443", "https://example.com"}, "HTTP2": {"443", "https://example.com"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
			r.client.Transport.(*http.Transport).ForceAttemptHTTP2 = name == "HTTP2"
			test(t, r, way[0], way[1])
		})
	}
}

func TestRequestsAndAnswersAreUnaltered(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig, port, base string) {
		arrivals := make(chan arrival, 2)
		r.host(port, func(w http.ResponseWriter, request *http.Request) {
			arrivals <- arrival{request, rest(request.Body)}
			w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
			w.Header().Set("Content-Encoding", "gzip")
			say(w, "packed")
		})
		const target = "/@scope%2fname//a/../b?x=1;y=%zz&a"
		got := r.do(http.MethodPost, base+target, "zipped", "Content-Encoding", "gzip", "X-Forwarded-For", "mine", "User-Agent", "")
		assert.Equal(t, "packed", got.body)
		assert.Equal(t, http.Header{"Content-Encoding": {"gzip"}, "Content-Length": {"6"}}, got.Header)
		assert.Equal(t, strings.HasSuffix(t.Name(), "HTTP2"), got.ProtoMajor == 2)
		first := <-arrivals
		assert.Equal(t, "example.com"+target+" zipped", first.Host+first.RequestURI+" "+first.body)
		assert.Equal(t, http.Header{"Content-Encoding": {"gzip"}, "Content-Length": {"6"}, "X-Forwarded-For": {"mine"}}, first.Header)

		r.get(base)
		assert.Equal(t, first.RemoteAddr, (<-arrivals).RemoteAddr, "the connection is kept")
		assert.Len(t, r.seen(), 1)
	})
}

func TestBodiesStreamBothWays(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig, port, base string) {
		r.host(port, func(w http.ResponseWriter, request *http.Request) {
			control := http.NewResponseController(w)
			assert.NoError(t, control.EnableFullDuplex())
			for lines := bufio.NewScanner(request.Body); lines.Scan(); {
				say(w, "data: "+lines.Text()+"\n")
				assert.NoError(t, control.Flush())
			}
		})
		body, send := io.Pipe()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, base, io.MultiReader(strings.NewReader("one\n"), body))
		require.NoError(t, err)
		response, err := r.client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		defer send.Close()
		assert.Equal(t, "data: one\n", rest(io.LimitReader(response.Body, 10)))
		say(send, "two\n")
		assert.Equal(t, "data: two\n", rest(io.LimitReader(response.Body, 10)))
	})
}

func TestAnAnswerOfKnownLengthStreams(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig, port, base string) {
		r.host(port, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Length", "100")
			say(w, "start ")
			w.(http.Flusher).Flush()
			<-request.Context().Done()
		})
		response, err := r.client.Do(r.request(http.MethodGet, base, ""))
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, "start ", rest(io.LimitReader(response.Body, 6)))
	})
}

func TestABrokenAnswerLooksBroken(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig, port, base string) {
		r.host(port, func(w http.ResponseWriter, _ *http.Request) {
			say(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		response, err := r.client.Do(r.request(http.MethodGet, base, ""))
		if err == nil {
			defer response.Body.Close()
			_, err = io.ReadAll(response.Body)
		}
		assert.Error(t, err)
	})
}

func TestEveryRequestsHostIsChecked(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig, port, base string) {
		next := r.record(port)
		assert.Equal(t, "ok", r.get(base, "Host", "Example.com.:"+port).body)
		next()
		for _, host := range []string{"other.example.com", "example.com:81"} {
			assert.Contains(t, r.get(base, "Host", host).body, "Host is not the host")
		}
		assert.Equal(t, http.StatusForbidden, r.do(http.MethodTrace, base, "").StatusCode)
		assert.Nil(t, next().Request)
	})
}

// Unicode's case folding takes ſ for s and K for k, and a server would not.
func TestALookalikeIsAnotherHost(t *testing.T) {
	r := allowing(t, "desk.example.com")
	for _, name := range []string{"de\u017fk.example.com", "des\u212a.example.com"} {
		conn := r.dial("desk.example.com:80")
		say(conn, "GET http://"+name+"/ HTTP/1.0\r\n\r\n")
		assert.Contains(t, rest(conn), "Host is not the host", name)
		err := tls.Client(r.dial("desk.example.com:443"), &tls.Config{ServerName: name}).HandshakeContext(t.Context())
		assert.ErrorContains(t, err, "unrecognized name", name)
	}
	assert.Empty(t, r.questions())
}

// The window that the gateway grants a server is what it holds of an answer that nobody reads.
func TestAnUnreadAnswerIsBounded(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	config := r.host("443", nil).TLS.Clone()
	config.NextProtos = []string{"h2"}
	windows := make(chan uint32, 1)
	r.place("443", listen(t, func(conn *net.TCPConn) {
		secure := tls.Server(conn, config)
		assert.Equal(t, http2.ClientPreface, rest(io.LimitReader(secure, int64(len(http2.ClientPreface)))))
		frame, err := http2.NewFramer(secure, secure).ReadFrame()
		require.NoError(t, err)
		window, _ := frame.(*http2.SettingsFrame).Value(http2.SettingInitialWindowSize)
		windows <- window
	}))
	r.do(http.MethodPost, "https://example.com", "")
	assert.EqualValues(t, 512<<10, <-windows)
}

func TestOddRequests(t *testing.T) {
	r := allowing(t, "example.com")
	next := r.record("80")
	send := func(request string) string {
		conn := r.dial("example.com:80")
		say(conn, request)
		return rest(conn)
	}
	assert.Contains(t, send("get http://other.test/ HTTP/1.0\r\n\r\n"), "403")
	assert.Contains(t, send("CONNECT example.com:80 HTTP/1.0\r\n\r\n"), "403")
	assert.Contains(t, send("not a request\r\n\r\n"), "400")
	assert.Contains(t, send("GET / HTTP/1.0\r\nA: "+strings.Repeat("a", 80<<10)+"\r\n\r\n"), "431")
	assert.Nil(t, next().Request)

	assert.Contains(t, send("GET /a%2fb|c HTTP/1.0\r\n\r\n"), "200")
	assert.Equal(t, "/a%2fb%7Cc", next().RequestURI)
	assert.Contains(t, send("GET / HTTP/1.1\r\nHost: example.com\r\nConnection: Upgrade, close\r\nUpgrade: h2c\r\n\r\n"), "200")
	assert.Empty(t, next().Header)
}

func TestAnUpgradedConnectionIsCarried(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "example.com")}})
	r.host("443", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		require.NoError(t, err)
		defer conn.Close()
		say(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nEcho: "+secret+"\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	response, err := r.client.Do(r.request(http.MethodGet, "https://example.com", "", "Connection", "Upgrade", "Upgrade", "websocket"))
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, placeholder, response.Header.Get("Echo"))
	say(response.Body.(io.Writer), "frame")
	assert.Equal(t, "frame", rest(io.LimitReader(response.Body, 5)))
}

func TestAnUpstreamFailureIsA502WithItsCause(t *testing.T) {
	r := newRig(t, gateway.Config{Credentials: []gateway.Credential{credential(t, "impostor.test"), credential(t, "example.com:9443")}})
	next := r.record("443")
	conn := tls.Client(r.dial("impostor.test:443"), &tls.Config{ServerName: "impostor.test", RootCAs: r.roots})
	require.NoError(t, conn.HandshakeContext(t.Context()))
	assert.Empty(t, r.questions(), "the sandbox's handshake comes first")

	for url, cause := range map[string]string{"https://impostor.test": "certificate is valid for", "https://example.com:9443": "nothing listens"} {
		got := r.get(url + "?key=" + placeholder)
		assert.Equal(t, http.StatusBadGateway, got.StatusCode)
		assert.Contains(t, got.body, cause)
		assert.Contains(t, r.refusals(), cause)
		assert.Contains(t, r.do(http.MethodPost, url, "body", "Expect", "100-continue").body, cause)
	}
	assert.Nil(t, next().Request)
}
