package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/devboxes/devboxes/internal/egress"
)

// maxRequests bounds those in flight, of which HTTP/2 puts many on a connection.
const maxRequests = 1024

// maxDelay lets a short answer of known length cross to the sandbox in one write, with its headers.
// An event stream, or any answer with no length, is never delayed.
const maxDelay = time.Millisecond

const (
	wrongHost refusal = "the request's Host is not the host and port that were looked up"
	// CONNECT asks for another host. TRACE asks for an echo, of the Runner's proxy password too.
	notCarried refusal = "CONNECT and TRACE are not carried, nor a request with no path: a sandbox needs no proxy settings"
)

var (
	errProxyPassword = errors.New("its proxy answered 407: check the user and password in HTTP_PROXY")

	// One such character makes net/url encode a whole path afresh, and so lose its %2f.
	illegalInPath = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@\[\]%/-]`)
)

func (o *origin) forwarder(scheme string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { o.forward(w, r, scheme) })
}

// forward applies the origin's rules to one request, and carries it.
func (o *origin) forward(w http.ResponseWriter, in *http.Request, scheme string) {
	if !o.gateway.requests.TryAcquire(1) {
		o.answer(w, http.StatusServiceUnavailable, refusal(fmt.Sprintf("the Run already has %d requests in flight", maxRequests)))
		return
	}
	defer o.gateway.requests.Release(1)

	r := in.Clone(in.Context())
	signer, why := o.admit(r, scheme)
	if why != "" {
		o.answer(w, http.StatusForbidden, why)
		return
	}
	signed := signer != nil
	if signed {
		var err error
		if o, err = o.sign(r, *signer); err != nil {
			o.answer(w, http.StatusBadGateway, "the Runner could not get a token: "+o.quote(err.Error()))
			return
		}
	}
	// Or the server would close the request's body under the transport, at the answer's first byte.
	_ = http.NewResponseController(w).EnableFullDuplex()
	if !signed && len(o.credentials) == 0 {
		o.proxy(w, signed).ServeHTTP(w, r)
		return
	}
	masked := &maskedResponse{ResponseWriter: w, origin: o}
	o.proxy(w, signed).ServeHTTP(masked, r)
	masked.finish()
}

// admit makes r the request to send, or refuses it. It returns whose token r has earned, if anyone's.
func (o *origin) admit(r *http.Request, scheme string) (*signer, refusal) {
	if why := o.address(r, scheme); why != "" {
		return nil, why
	}
	// Java offers h2c with every plain request. Once it was taken up, no later Host could be checked.
	if strings.EqualFold(r.Header.Get("Upgrade"), "h2c") {
		r.Header.Del("Upgrade")
	}
	signer, why := o.admitToForge(r)
	if why == "" {
		why = o.swap(r)
	}
	return signer, why
}

// address checks where r says that it is going, and points it at the origin.
func (o *origin) address(r *http.Request, scheme string) refusal {
	if r.Method == http.MethodConnect || r.Method == http.MethodTrace || r.URL.Opaque != "" {
		return notCarried
	}
	port := strconv.Itoa(int(o.port))
	asked := url.URL{Host: r.Host}
	if r.Host != "" && !o.named(asked.Hostname()) || asked.Port() != "" && asked.Port() != port {
		return wrongHost
	}
	r.URL.Scheme, r.URL.Host, r.URL.User = scheme, net.JoinHostPort(o.name, port), nil
	// A proxy goes by Host, so that must not imply another port.
	if r.Host == "" || asked.Port() == "" && o.port != defaultPort(scheme) {
		r.Host = r.URL.Host
	}
	r.URL.RawPath = illegalInPath.ReplaceAllStringFunc(r.URL.RawPath, url.PathEscape)
	return ""
}

func defaultPort(scheme string) uint16 {
	if scheme == "http" {
		return httpPort
	}
	return httpsPort
}

func (o *origin) proxy(w http.ResponseWriter, signed bool) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport:     o.route.transport,
		FlushInterval: maxDelay,
		BufferPool:    &buffers,
		ErrorLog:      quiet,
		Rewrite: func(r *httputil.ProxyRequest) { // puts back what a site's own proxy would distrust
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok && !o.isForge() {
					r.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusProxyAuthRequired && response.TLS == nil {
				return errProxyPassword
			}
			o.reach()
			if err := o.checkForgeAnswer(response, signed); err != nil {
				return err
			}
			if response.StatusCode == http.StatusSwitchingProtocols { // bypasses the ResponseWriter
				o.maskHeader(response.Header)
			}
			closeIfUnread(w, response.Request, response.StatusCode)
			w.Header()["Content-Type"], w.Header()["Date"] = nil, nil // or the server makes them up
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() != nil {
				panic(http.ErrAbortHandler) // returning would answer 200
			}
			status := http.StatusBadGateway
			if _, refused := errors.AsType[*egress.RefusedError](err); refused {
				status = http.StatusForbidden
			}
			closeIfUnread(w, r, status)
			o.answer(w, status, o.unreachable(err))
		},
	}
}

// buffers spares each request a buffer that is larger than all else it needs.
var buffers bufferPool

type (
	bufferPool struct{ pool sync.Pool }
	buffer     [32 << 10]byte
)

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }

// closeIfUnread gives up a connection that may still hold the body of a request that was turned down.
func closeIfUnread(w http.ResponseWriter, r *http.Request, status int) {
	if r.ContentLength != 0 && r.ProtoMajor == 1 && status >= http.StatusMultipleChoices {
		w.Header().Set("Connection", "close")
	}
}

// answer records a refusal and tells the program, in the plain text that git and curl show.
func (o *origin) answer(w http.ResponseWriter, status int, why refusal) {
	o.refuse(why)
	http.Error(w, fmt.Sprintf("devboxes gateway: %s:%d: %s", o.name, o.port, why), status)
}

// onlyReads reports whether r is a GET or a HEAD that no server would take for anything else.
func onlyReads(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && !upgrades(r) && !overridesMethod(r)
}

func upgrades(r *http.Request) bool { return len(r.Header["Upgrade"]) > 0 }

func overridesMethod(r *http.Request) bool {
	for name := range r.Header {
		switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
		case "x-http-method-override", "x-http-method", "x-method-override":
			return true
		}
	}
	for name := range parameters(r.URL.RawQuery) {
		switch strings.ToLower(name) {
		case "_method", ".method", "x-http-method-override", "$httpmethod":
			return true
		}
	}
	return false
}

// parameters reads a query as the most lenient server would.
func parameters(query string) url.Values {
	values := url.Values{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name) // a broken escape spells nothing that is looked for
		value, _ = url.QueryUnescape(value)
		values.Add(strings.Trim(name, " []"), value)
	}
	return values
}
