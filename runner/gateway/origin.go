package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/internal/mask"
)

const (
	httpPort, httpsPort, sshPort = 80, 443, 22

	// handshakeTimeout bounds a ClientHello, a TLS handshake and a request's headers.
	handshakeTimeout = 30 * time.Second
	// firstWordWait is how long a client may be silent before the server is dialled, in case that
	// speaks first. Guessing wrong costs only a spare connection.
	firstWordWait = 10 * time.Millisecond

	maxCause = 400 // bytes of a failure's text, which a server may have chosen
)

// A refusal tells the agent and the user why. It quotes nothing that the sandbox sent.
type refusal string

const (
	wrongServerName  refusal = "the TLS handshake does not name the host that was looked up"
	credentialNoHTTP refusal = "a secret is bound to this port, so it carries only HTTP and HTTPS"
	notPublic        refusal = "it leads to an address that is not public, which setup reaches only if the Project allows the host"
	untrusted        refusal = "the program broke off the TLS handshake: it may not trust the gateway's authority, which is in $SSL_CERT_FILE"
)

// origin is an allowed name and port, with the rules that apply there.
type origin struct {
	gateway     *Gateway
	name        string
	port        uint16
	route       *route
	credentials []Credential
	forges      []Forge
	masker      func() *mask.Masker
}

func (g *Gateway) origin(name string, port uint16) *origin {
	o := &origin{gateway: g, name: strings.ToLower(strings.TrimSuffix(name, ".")), port: port, route: g.public, masker: g.masker}
	if slices.ContainsFunc(g.allow, func(p hosts.Pattern) bool { return p.Matches(name, port) }) {
		o.route = g.listed
	}
	for _, credential := range g.credentials {
		if credential.boundTo(o.name, port) {
			o.credentials = append(o.credentials, credential)
		}
	}
	for _, forge := range g.forges {
		if forge.owns(o.name, port) {
			o.forges = append(o.forges, forge)
		}
	}
	return o
}

func (o *origin) isForge() bool { return len(o.forges) > 0 }

// guarded reports whether the gateway must read every request.
func (o *origin) guarded() bool { return o.isForge() || len(o.credentials) > 0 }

// isWeb reports whether the port carries only TLS and HTTP. Many sites share an address there, and
// a request too odd to be recognised could otherwise ask for any of them.
func (o *origin) isWeb() bool { return o.port == httpPort || o.port == httpsPort }

func (o *origin) named(name string) bool {
	name = strings.TrimSuffix(name, ".")
	return hosts.ValidName(name) && strings.EqualFold(name, o.name) // which alone would take ſ for s
}

func (o *origin) serve(ctx context.Context, from *client) {
	var early *upstream
	if !o.guarded() && !o.isWeb() {
		var done bool
		if early, done = o.awaitFirstWord(ctx, from); done {
			return
		}
		defer early.close()
	}

	late := time.AfterFunc(handshakeTimeout, func() { from.Close() })
	defer late.Stop()
	protocol, err := sniff(from.in)
	if protocol == speaksTLS && !o.checkHello(from) {
		return
	}
	switch expired := !late.Stop(); {
	case err != nil && (!expired || o.isWeb()): // a probe of the port, or a connection opened in advance
	case protocol == speaksTLS && o.guarded():
		o.endTLS(ctx, from)
	case protocol == speaksHTTP, protocol == speaksOther && o.isWeb():
		early.close()
		serveHTTP(ctx, from, o.forwarder("http"))
	case o.isForge():
		o.refuse(forgeNotHTTP)
	case o.guarded():
		o.refuse(credentialNoHTTP)
	case err != nil:
	case early != nil:
		splice(ctx, from, early)
	default:
		if to := o.dial(ctx); to != nil {
			splice(ctx, from, to)
		}
	}
}

// awaitFirstWord returns once the client has spoken, with the server's connection if it was dialled
// meanwhile. If the server speaks first, it carries the whole conversation.
func (o *origin) awaitFirstWord(ctx context.Context, from *client) (early *upstream, done bool) {
	spoke := peek(from.in)
	select {
	case <-spoke:
		return nil, false
	case <-time.After(firstWordWait):
	}
	to := o.dial(ctx)
	if to == nil {
		return nil, true
	}
	select {
	case <-spoke:
		return to, false
	case <-to.spoke:
		spliceAfter(ctx, from, spoke, to)
		return nil, true
	}
}

func (o *origin) checkHello(from *client) bool {
	name, err := serverName(from)
	if err != nil {
		return false
	}
	if !o.named(name) {
		o.refuse(wrongServerName)
		_, _ = from.Write(unrecognizedName) // a courtesy before closing
		return false
	}
	return true
}

func (o *origin) endTLS(ctx context.Context, from *client) {
	conn := tls.Server(from, &tls.Config{
		Certificates:           []tls.Certificate{o.gateway.authority.leaf(o.name)},
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true, // the keys would last only as long as this connection
	})
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(handshake); err == nil {
		serveHTTP(ctx, conn, o.forwarder("https"))
	} else if handshake.Err() == nil && !errors.Is(err, io.EOF) {
		o.refuse(untrusted)
	}
}

// dial records the outcome, and returns nil on a failure.
func (o *origin) dial(ctx context.Context) *upstream {
	conn, err := o.route.egress.Dial(ctx, o.name, o.port)
	if err != nil {
		if ctx.Err() == nil {
			o.refuse(o.unreachable(err))
		}
		return nil
	}
	o.reach()
	in := bufio.NewReader(conn)
	return &upstream{conn: conn, in: in, spoke: peek(in)}
}

func (o *origin) reach() { o.gateway.visits.record(Visit{Host: o.name, Port: o.port}) }

func (o *origin) refuse(why refusal) {
	o.gateway.visits.record(Visit{Host: o.name, Port: o.port, Refusal: string(why), Allowable: why == notPublic})
}

// unreachable words a failure the same way each time, and safely.
func (o *origin) unreachable(err error) refusal {
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok {
		if o.route == o.gateway.public { // where no flag of the Runner's would help
			return notPublic
		}
		return refusal(refused.Error())
	}
	cause := err.Error()
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		cause = strings.ReplaceAll(cause, op.Source.String()+"->", "")
	}
	return "the Runner could not reach it: " + o.quote(cause)
}

// quote makes safe the words of a server.
func (o *origin) quote(cause string) refusal {
	cause = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, o.masker().String(cause))
	return refusal(cause[:min(len(cause), maxCause)])
}
