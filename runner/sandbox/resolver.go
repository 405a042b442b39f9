package sandbox

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/devboxes/devboxes/runner/guest"
)

// Hostname is every sandbox's own name.
const Hostname = "sandbox"

const (
	// maxNames is how many allowed names one sandbox can look up. Each keeps its address for good.
	maxNames = 1024
	// answerTTL is in seconds. It is short because the Network may change its mind.
	answerTTL = 5
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	// firstAddress is far from the loopback addresses that programs choose for themselves.
	firstAddress = netip.MustParseAddr("127.128.0.1")

	hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
)

// A resolver is the guest.Outside of one sandbox. It gives each allowed name a loopback address, so
// that the address of a connection tells its name.
type resolver struct {
	network Network
	aliases []string
	warn    func(string)

	// These belong to Answer.
	addresses map[string]netip.Addr
	next      netip.Addr
	warned    map[netip.Addr]bool

	mu    sync.Mutex
	names map[netip.Addr]string
}

func newResolver(spec Spec) *resolver {
	return &resolver{
		network: spec.Network, aliases: spec.Aliases, warn: spec.Warn, next: firstAddress,
		addresses: map[string]netip.Addr{}, warned: map[netip.Addr]bool{}, names: map[netip.Addr]string{},
	}
}

func (r *resolver) Serve(ctx context.Context, conn *guest.Conn) {
	r.mu.Lock()
	name, assigned := r.names[conn.AddrPort().Addr()]
	r.mu.Unlock()
	if assigned {
		r.network.Serve(ctx, conn, name, conn.AddrPort().Port())
	}
}

func (r *resolver) Answer(query []byte, listen func(netip.AddrPort) error) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	switch question, err := parser.Question(); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	default:
		reply.Questions = []dnsmessage.Question{question}
		reply.Answers, reply.RCode = r.records(question, listen)
	}
	packed, _ := reply.Pack()
	return packed
}

// records leaves all but IPv4 addresses empty, which no program waits on or takes for a failure.
// The Network thus hears once of each lookup, and never of a reverse query or of apt's SRV.
func (r *resolver) records(question dnsmessage.Question, listen func(netip.AddrPort) error) ([]dnsmessage.Resource, dnsmessage.RCode) {
	if question.Type != dnsmessage.TypeA || question.Class != dnsmessage.ClassINET {
		return nil, dnsmessage.RCodeSuccess
	}
	address, code := r.resolve(strings.Map(lowerASCII, strings.TrimSuffix(question.Name.String(), ".")), listen)
	if code != dnsmessage.RCodeSuccess {
		return nil, code
	}
	return []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerTTL},
		Body:   &dnsmessage.AResource{A: address.As4()},
	}}, code
}

// lowerASCII differs from unicode.ToLower in not turning the Kelvin sign into a k.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func (r *resolver) resolve(name string, listen func(netip.AddrPort) error) (netip.Addr, dnsmessage.RCode) {
	switch {
	case !hostName.MatchString(name), strings.HasSuffix(name, ".arpa"):
		return netip.Addr{}, dnsmessage.RCodeNameError
	case name == Hostname, name == "localhost", name == "localhost.localdomain", slices.Contains(r.aliases, name):
		return loopback, dnsmessage.RCodeSuccess
	}
	ports := r.network.Lookup(name)
	if len(ports) == 0 && strings.HasSuffix(name, ".localhost") {
		return loopback, dnsmessage.RCodeSuccess
	} else if len(ports) == 0 {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	address, ok := r.assign(name)
	if !ok {
		return r.fail(r.next, fmt.Sprintf("The sandbox cannot reach %s or any other new host: it has reached its limit of %d names", name, maxNames))
	}
	// Answering without one of the ports would send its requests to the server that has it.
	for _, port := range ports {
		if err := listen(netip.AddrPortFrom(address, port)); err != nil {
			return r.fail(address, fmt.Sprintf("The sandbox cannot reach %s (%v): if a server in the sandbox has port %d on every address, bind it to 127.0.0.1 or to another port", name, err, port))
		}
	}
	return address, dnsmessage.RCodeSuccess
}

func (r *resolver) assign(name string) (netip.Addr, bool) {
	address, ok := r.addresses[name]
	if ok || len(r.addresses) == maxNames {
		return address, ok
	}
	address, r.next = r.next, r.next.Next()
	r.addresses[name] = address
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names[address] = name
	return address, true
}

// fail warns once for each address, since DNS has no way to say why.
func (r *resolver) fail(address netip.Addr, why string) (netip.Addr, dnsmessage.RCode) {
	if !r.warned[address] {
		r.warned[address] = true
		r.warn(why)
	}
	return netip.Addr{}, dnsmessage.RCodeServerFailure
}
