// Package gateway is a sandbox's only way out. It refuses every name and port that was not allowed,
// puts real credentials in place of placeholders, and lets a forge be read and never written to.
package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// maxConnections is four times what the keenest package manager opens.
const maxConnections = 1024

// Config is what one Run's sandboxes may reach.
type Config struct {
	Allow       []hosts.Pattern
	Credentials []Credential
	// Public also allows ports 443 and 80 of every other name that leads to a public address.
	Public bool
	// Forges allows no host. Its rules apply where Allow or a Credential does.
	Forges []Forge
	Egress egress.Policy
	// OnVisit, if set, hears of each distinct Visit once, before the sandbox does. Calls may overlap.
	OnVisit func(Visit)
}

// Gateway is the sandbox.Network of one Run.
type Gateway struct {
	allow       []hosts.Pattern
	credentials []Credential
	forges      []Forge
	// listed leads to the hosts of allow. public leads to all others, and is nil if they are refused.
	listed, public *route
	mounts         sync.Map // http.Handlers by name

	authority *authority
	masker    func() *mask.Masker
	visits    *visits

	connections, requests *semaphore.Weighted
	closed                context.Context
	close                 context.CancelFunc
	serving               sync.RWMutex // each Serve holds it for reading, so that Close can wait
}

// A route is a way out, under one policy for addresses.
type route struct {
	egress    egress.Policy
	transport *egress.Transport
}

func newRoute(policy egress.Policy) *route { return &route{policy, policy.Relay()} }

var _ sandbox.Network = (*Gateway)(nil)

// New returns a Gateway with an authority of its own, whose key never leaves memory.
func New(config Config) *Gateway {
	g := &Gateway{
		allow:       slices.Clone(config.Allow),
		credentials: usable(config.Credentials),
		forges:      slices.Clone(config.Forges),
		listed:      newRoute(config.Egress),
		authority:   newAuthority(),
		visits:      newVisits(config.OnVisit),
		connections: semaphore.NewWeighted(maxConnections),
		requests:    semaphore.NewWeighted(maxRequests),
	}
	for _, credential := range g.credentials {
		g.allow = append(g.allow, credential.Host)
	}
	if config.Public {
		g.public = newRoute(config.Egress.Public())
	}
	g.masker = sync.OnceValue(func() *mask.Masker { return g.newMasker() })
	g.closed, g.close = context.WithCancel(context.Background())
	return g
}

// Authority implements sandbox.Network.
func (g *Gateway) Authority() []byte { return g.authority.pem() }

// Lookup implements sandbox.Network. It resolves nothing, so no query carries data out.
func (g *Gateway) Lookup(name string) []uint16 {
	ports := g.ports(name)
	if len(ports) == 0 && !egress.IsLoopbackHost(name) { // which is then the sandbox's own
		g.refuseHost(name, 0)
	}
	return ports
}

func (g *Gateway) ports(name string) (ports []uint16) {
	if isMount(name) {
		return []uint16{mountPort}
	}
	// A name with no dot would be completed with the Runner's own search domains.
	if g.public != nil && hosts.ValidName(name) && strings.Contains(name, ".") {
		if host, err := hosts.Parse(name); err == nil && !host.IsLocal() {
			ports = host.Ports()
		}
	}
	for _, pattern := range g.allow {
		if pattern.MatchesName(name) {
			ports = append(ports, pattern.Ports()...)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (g *Gateway) refuseHost(name string, port uint16) {
	visit := Visit{Host: name, Port: port, Refusal: "the Project does not allow this host", Allowable: true}
	if !hosts.ValidName(name) {
		visit = Visit{Host: "invalid", Refusal: "the name is not a valid host name"}
	} else if _, err := hosts.Parse(name); err != nil {
		visit.Refusal, visit.Allowable = err.Error(), false
	} else if port == sshPort && g.origin(name, port).isForge() {
		visit.Refusal, visit.Allowable = string(forgeNotHTTP), false
	} else if len(g.ports(name)) > 0 {
		visit.Refusal = "the Project does not allow this port"
	}
	g.visits.record(visit)
}

// Serve implements sandbox.Network.
func (g *Gateway) Serve(ctx context.Context, conn sandbox.Conn, name string, port uint16) {
	defer conn.Close()
	if !g.serving.TryRLock() {
		return
	}
	defer g.serving.RUnlock()
	if g.closed.Err() != nil {
		return
	}
	if !slices.Contains(g.ports(name), port) {
		g.refuseHost(name, port)
		return
	}
	to := g.origin(name, port)
	if !g.connections.TryAcquire(1) {
		to.refuse(refusal(fmt.Sprintf("the Run already has %d connections open", maxConnections)))
		return
	}
	defer g.connections.Release(1)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.closed, cancel)()
	from := newClient(conn, cancel)
	defer from.Close()
	defer context.AfterFunc(ctx, func() { from.Close() })()
	if isMount(name) {
		serveHTTP(ctx, from, g.mounted(name))
	} else {
		to.serve(ctx, from)
	}
}

// Watch returns a function that lists the distinct refusals since Watch was called, those that
// OnVisit heard of before included: the latest maxRecent of them, oldest first.
func (g *Gateway) Watch() (refused func() []Visit) { return g.visits.watch() }

// Close ends every connection and waits for each Serve to return. It is safe to call twice.
func (g *Gateway) Close() {
	g.close()
	g.serving.Lock()
	defer g.serving.Unlock()
	g.listed.transport.CloseIdleConnections()
	if g.public != nil {
		g.public.transport.CloseIdleConnections()
	}
}
