package sandbox

import (
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/devboxes/devboxes/runner/guest"
)

// allowTest allows two ports on every name under "test".
type allowTest struct {
	Network
	asked []string
}

func (n *allowTest) Lookup(name string) []uint16 {
	n.asked = append(n.asked, name)
	if strings.HasSuffix(name, ".test") {
		return []uint16{80, 443}
	}
	return nil
}

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	packed, err := (&dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}},
	}).Pack()
	require.NoError(t, err)
	return packed
}

func listens(netip.AddrPort) error { return nil }

// summary gives a reply's code, and its addresses.
func summary(t *testing.T, packed []byte) string {
	var reply dnsmessage.Message
	require.NoError(t, reply.Unpack(packed))
	words := []string{strings.TrimPrefix(reply.RCode.String(), "RCode")}
	for _, answer := range reply.Answers {
		words = append(words, netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A).String())
	}
	return strings.Join(words, " ")
}

var questions = []struct {
	name        string
	kind        dnsmessage.Type
	want, asked string
}{
	{"Allowed.TEST.", dnsmessage.TypeA, "Success 127.128.0.1", "allowed.test"},
	{"refused.invalid.", dnsmessage.TypeA, "NameError", "refused.invalid"},
	{"allowed.test.", dnsmessage.TypeAAAA, "Success", ""},
	{"_http._tcp.allowed.test.", dnsmessage.TypeSRV, "Success", ""},
	{"1.0.128.127.in-addr.arpa.", dnsmessage.TypePTR, "Success", ""},
	{"1.0.128.127.in-addr.arpa.", dnsmessage.TypeA, "NameError", ""},
	{"localhost.", dnsmessage.TypeA, "Success 127.0.0.1", ""},
	{"app.localhost.", dnsmessage.TypeA, "Success 127.0.0.1", "app.localhost"},
	{"sandbox.", dnsmessage.TypeA, "Success 127.0.0.1", ""},
	{"\u212aelvin.test.", dnsmessage.TypeA, "NameError", ""},
	{"a\r\nb.test.", dnsmessage.TypeA, "NameError", ""},
	{"*.test.", dnsmessage.TypeA, "NameError", ""},
	{".", dnsmessage.TypeA, "NameError", ""},
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	for _, q := range questions {
		var network allowTest
		assert.Equal(t, q.want, summary(t, newResolver(Spec{Network: &network}).Answer(query(t, q.name, q.kind), listens)), q.name)
		assert.Equal(t, q.asked, strings.Join(network.asked, " "), q.name)
	}
}

func TestNameResolvesOnlyWithAllItsPorts(t *testing.T) {
	t.Parallel()
	var warnings []string
	r := newResolver(Spec{Network: &allowTest{}, Warn: func(why string) { warnings = append(warnings, why) }})
	taken := func(address netip.AddrPort) error { return map[uint16]error{443: syscall.EADDRINUSE}[address.Port()] }
	for range 2 {
		assert.Equal(t, "ServerFailure", summary(t, r.Answer(query(t, "a.test.", dnsmessage.TypeA), taken)))
	}
	assert.Len(t, warnings, 1)
	assert.Equal(t, "Success 127.128.0.1", summary(t, r.Answer(query(t, "a.test.", dnsmessage.TypeA), listens)))
}

func TestNamesAreBounded(t *testing.T) {
	t.Parallel()
	var warnings []string
	r := newResolver(Spec{Network: &allowTest{}, Warn: func(why string) { warnings = append(warnings, why) }})
	ask := func(i int) string {
		return summary(t, r.Answer(query(t, fmt.Sprintf("%d.test.", i), dnsmessage.TypeA), listens))
	}
	for i := range maxNames + 10 {
		require.Equal(t, i >= maxNames, ask(i) == "ServerFailure")
	}
	assert.Equal(t, "Success 127.128.0.1", ask(0))
	assert.Equal(t, []string{"The sandbox cannot reach 1024.test or any other new host: it has reached its limit of 1024 names"}, warnings)
}

func TestUnassignedAddressIsNotServed(t *testing.T) {
	t.Parallel()
	assert.NotPanics(t, func() { newResolver(Spec{}).Serve(t.Context(), &guest.Conn{}) }, "it called the nil Network")
}

func FuzzAnswer(f *testing.F) {
	for _, q := range questions {
		f.Add(query(f, q.name, q.kind))
	}
	f.Add([]byte("\x00\x07\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01")) // a name that points to itself
	f.Fuzz(func(t *testing.T, query []byte) {
		var network allowTest
		packed := newResolver(Spec{Network: &network}).Answer(query, listens)
		for _, name := range network.asked {
			assert.Regexp(t, `^[a-z0-9_.-]{0,253}[a-z0-9_-]$`, name)
		}
		if packed != nil {
			assert.Equal(t, query[:2], packed[:2])
			assert.LessOrEqual(t, len(packed), 512)
			assert.Regexp(t, `^\w+( 127\.[\d.]+)?$`, summary(t, packed))
		}
	})
}
