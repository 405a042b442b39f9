package gateway_test

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/runner/gateway"
)

func TestPublicOpensTheWebPortsOfFullNames(t *testing.T) {
	r := newRig(t, gateway.Config{Public: true, Allow: patterns(t, "db.example.com:5432", "artifacts")})
	r.record("80", "443", "8080")
	assert.Equal(t, []uint16{80, 443}, r.Lookup("example.com"))
	assert.Equal(t, []uint16{80, 443, 5432}, r.Lookup("db.example.com"))
	assert.Equal(t, []uint16{80, 443}, r.Lookup("artifacts"))
	for _, name := range []string{"wiki", "localhost", "api.localhost", "10.0.0.1", "10.1", "*.example.com", "example.com:22"} {
		assert.Empty(t, r.Lookup(name), name)
	}
	assert.Empty(t, rest(r.dial("wiki:80")))
	assert.Empty(t, rest(r.dial("example.com:8080")))
	assert.Empty(t, r.questions())

	assert.Equal(t, "ok", r.get("http://example.com").body)
	assert.Equal(t, "ok", r.get("https://example.com").body)
	assert.Subset(t, r.seen(), []gateway.Visit{{Host: "example.com", Port: 80}, {Host: "example.com", Port: 443}})
}

func TestPublicLeavesTheRunnersNetworksToListedHosts(t *testing.T) {
	r := newRig(t, gateway.Config{
		Public: true, Allow: patterns(t, "listed.example.com", "db.example.com:5432"),
		Egress: egress.Policy{Local: true, Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}},
	})
	r.record("80", "443")
	for _, addr := range []string{"10.0.0.1", "127.0.0.1"} {
		r.names = map[string]string{"listed.example.com": addr, "other.example.com": addr, "db.example.com": addr}
		for _, name := range []string{"other.example.com", "db.example.com"} {
			got := r.get("http://" + name)
			assert.Equal(t, http.StatusForbidden, got.StatusCode, name)
			assert.Contains(t, got.body, "only if the Project allows the host")
			assert.Error(t, tls.Client(r.dial(name+":443"), &tls.Config{ServerName: name, RootCAs: r.roots}).HandshakeContext(t.Context()))
		}
		assert.NotContains(t, r.questions(), addr+":80")
		assert.NotContains(t, r.questions(), addr+":443")
		assert.Equal(t, "ok", r.get("http://listed.example.com").body)
	}
	assert.True(t, r.seen()[0].Allowable)
}

func TestPublicKeepsForgesReadOnlyAndSecretsBound(t *testing.T) {
	r := newRig(t, gateway.Config{
		Public: true, Credentials: []gateway.Credential{credential(t, "api.test:8080")},
		Forges: []gateway.Forge{forge(t, "https://example.com", "https://example.com/acme/api")},
	})
	next := r.record("80", "443")
	for _, url := range []string{"https://example.com/acme/api.git/git-receive-pack", "https://api.example.com/graphql", "http://example.com"} {
		assert.Equal(t, http.StatusForbidden, r.do(http.MethodPost, url, "").StatusCode, url)
	}
	assert.Nil(t, next().Request)

	r.get("https://example.com/acme/api" + refs)
	assert.Equal(t, basic("bot:"+token), next().Header.Get("Authorization"))
	r.get("http://api.test", "X-Key", placeholder)
	assert.Equal(t, placeholder, next().Header.Get("X-Key"))
}
