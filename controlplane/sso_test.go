package controlplane_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/people"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// tenantProvider is the Organization acme, its own provider and its owner.
type tenantProvider struct {
	*rig
	idp        *identityProvider
	bossWindow *window
	boss       *person
}

func startTenantProvider(t *testing.T) tenantProvider {
	s := tenantProvider{rig: start(t), idp: startIdentityProvider(t)}
	s.bossWindow = s.ownerWindow(controlplane.Founding{Name: "acme", Local: true})
	s.boss = s.bossWindow.person()
	call(t, s.boss.SetSso, &v1.SetSsoRequest{
		Issuer: " " + s.idp.DiscoveryEndpoint() + "/\n", ClientId: s.idp.ClientID, ClientSecret: s.idp.ClientSecret + "\r\n",
	})
	return s
}

func (s tenantProvider) pass(b *window, a asserted) *window {
	s.idp.QueueUser(a)
	return b.open("/sign-in").press("Continue", "organization", " Acme").press("Continue")
}

func TestAnOrganizationsProviderOpensNothingElse(t *testing.T) {
	t.Parallel()
	s := startTenantProvider(t)
	const address = "owner@other.example"
	theirWindow := s.ownerWindow(controlplane.Founding{Name: "other"})
	them := theirWindow.person()
	s.window().open("/sso/other").shows(http.StatusNotFound, "No Organization named other has single sign-on")
	s.pass(s.window(), verified("1", address)).shows(http.StatusForbidden, "has no invitation")
	s.pass(s.window(), verified("1", "owner@acme.example")).shows(http.StatusForbidden, "sign in as you did before")

	s.boss.invite(address, admin)
	s.pass(s.window(), verified("1", address).with("email_verified", false)).shows(http.StatusForbidden, "no verified")
	namesake := s.pass(s.window(), verified("1", address)).landsInAcme("admin").person()
	assertConfined(t, namesake, "acme", "other")
	assert.Equal(t, []string{"other"}, them.organizations(), "an address finds nobody")
	call(t, s.boss.RemoveMember, &v1.RemoveMemberRequest{Member: address})

	// Now they join themselves, and so let the provider stand for them in acme.
	s.boss.invite(address, owner)
	assert.Equal(t, http.StatusForbidden, theirWindow.request(http.MethodPost, "/sso/acme", nil, "cross-site").status)
	assert.Equal(t, them.token, s.pass(theirWindow, verified("2", address)).token())
	assert.Equal(t, []string{"acme", "other"}, them.organizations())
	s.pass(theirWindow, verified("3", address)).shows(http.StatusForbidden, "Another account")

	standIn := s.pass(s.window(), verified("2", "changed@example.com"))
	theirs := call(t, them.ListSignIns, &v1.ListSignInsRequest{}).GetSignIns()[1]
	require.True(t, theirs.GetCurrent())
	confined := []*person{standIn.person(), s.device(standIn)}
	for _, p := range confined {
		assertConfined(t, p, "acme", "other")
		refused(t, connect.CodePermissionDenied, "serves only in acme", p.UpdatePerson, &v1.UpdatePersonRequest{Name: "Changed"})
		refused(t, absent, "no sign-in", p.RevokeSignIn, &v1.RevokeSignInRequest{Id: theirs.GetId()})
		refused(t, connect.CodeFailedPrecondition, "would be locked out", p.DeleteSso, &v1.DeleteSsoRequest{})
	}

	s.pass(s.bossWindow, verified("boss", "any@example.com"))
	s.pass(s.window(), verified("boss", "any@example.com")).shows(http.StatusForbidden, "signs in with its link first")

	call(t, s.boss.SetSso, &v1.SetSsoRequest{ClientId: "another", ClientSecret: "another"})
	for _, p := range confined {
		refused(t, connect.CodeUnauthenticated, "revoked", p.GetPerson, &v1.GetPersonRequest{})
	}
	assert.Empty(t, column[string](s.rig, "SELECT subject FROM sso_identities"))
	assert.Len(t, them.organizations(), 2)
}

func TestRequiringAProviderHoldsAtOnceAndLocksNoOwnerOut(t *testing.T) {
	t.Parallel()
	s := startTenantProvider(t)
	s.boss.plainProject("api", remote)
	colleagueWindow := s.windowOf(people.LinkFor{Email: "colleague@example.com"})
	colleague := colleagueWindow.open(s.boss.invite("colleague@example.com", member)).press("Join as colleague@example.com").person()
	token := call(t, colleague.CreateToken, &v1.CreateTokenRequest{Name: "ci", Operations: []string{"session.*"}}).GetSecret()
	log, err := colleague.StreamEvents(t.Context(), &v1.StreamEventsRequest{Key: colleague.create("Work"), Follow: true})
	require.NoError(t, err)
	defer log.Close()
	require.True(t, log.Receive())
	keptOut := func(p *person) {
		t.Helper()
		_, err := p.enter("acme")
		refusal, ok := errors.AsType[*connect.Error](err)
		require.True(t, ok)
		assert.Contains(t, refusal.Message(), "devboxes login --sso acme")
		assert.Equal(t, "/sso/acme", refusal.Meta().Get(v1.SSOHeader))
	}

	insist := &v1.SetSsoRequest{Required: new(true)}
	refused(t, connect.CodeFailedPrecondition, s.url+"/sso/acme", s.boss.SetSso, insist)
	s.pass(s.bossWindow, verified("boss", "boss@example.com"))
	refused(t, connect.CodeFailedPrecondition, "cannot be required before", s.boss.SetSso, &v1.SetSsoRequest{ClientId: "new", ClientSecret: "new", Required: new(true)})
	assert.True(t, call(t, s.boss.SetSso, insist).GetSso().GetRequired())
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(endOf(log)))
	keptOut(colleague)
	keptOut(s.device(colleagueWindow))
	keptOut(s.signedIn("colleague@example.com"))
	signIn(t, s.replica, token).session("API-1")
	assert.NotContains(t, s.window().open(s.boss.invite("new@example.com", member)).text(), "Your name", "a guest could do nothing")

	s.idp.QueueUser(verified("colleague", "c@example.com"))
	colleagueWindow.open("/account").press("Use single sign-on").press("Continue")
	device := s.device(colleagueWindow)
	colleague.session("API-1")
	device.session("API-1")

	s.exec("UPDATE sso_passes SET expires_at = now()")
	keptOut(device)
	keptOut(s.boss)
	call(t, s.signedIn("owner@acme.example").DeleteSso, &v1.DeleteSsoRequest{})
	device.session("API-1")
}

func TestAStreamEndsWithAPassThatItDidNotNeedAtFirst(t *testing.T) {
	t.Parallel()
	s := startTenantProvider(t)
	s.boss.plainProject("api", remote)
	s.pass(s.bossWindow, verified("boss", "boss@example.com"))
	unhurried := signIn(t, s.addReplica(withLease(time.Hour)), s.boss.token)
	ctx, cancel := context.WithTimeout(t.Context(), 14*time.Second) // before the replica would poll
	defer cancel()
	log, err := unhurried.StreamEvents(ctx, &v1.StreamEventsRequest{Key: s.boss.create("Work"), Follow: true})
	require.NoError(t, err)
	defer log.Close()
	require.True(t, log.Receive())

	s.exec(`WITH shortened AS (UPDATE sso_passes SET expires_at = now() + interval '1 second'), woken AS (UPDATE members SET role = role)
		UPDATE sso_providers SET required = true`)
	assert.Equal(t, denied, connect.CodeOf(endOf(log)))
}

func TestAnOrganizationsProviderIsCheckedWhenItIsSet(t *testing.T) {
	t.Parallel()
	r := start(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		kind, _, _ := strings.Cut(req.URL.Path[1:], "/")
		issuer := "http://" + req.Host + "/" + kind
		config := oidc.ProviderConfig{IssuerURL: issuer + "/", AuthURL: issuer, TokenURL: issuer, JWKSURL: issuer}
		switch kind {
		case "private":
			http.Error(w, hidden, http.StatusForbidden)
			return
		case "huge":
			config.DeviceAuthURL = strings.Repeat("a", 2<<20)
		case "impostor":
			config.IssuerURL = "https://accounts.example.com"
		case "script":
			config.AuthURL = "javascript:void(0)"
		}
		_ = json.NewEncoder(w).Encode(config)
	}))
	defer site.Close()
	p := r.found(controlplane.Founding{Name: "acme", Local: true})
	at := func(issuer string) *v1.SetSsoRequest {
		return &v1.SetSsoRequest{Issuer: issuer, ClientId: "client", ClientSecret: "secret"}
	}
	for issuer, words := range map[string]string{
		site.URL + "/private": "not what the protocol asks", site.URL + "/huge": "not what the protocol asks",
		site.URL + "/impostor": "names another issuer", site.URL + "/script": "not HTTPS",
		"http://accounts.example.com": "must start with https://", "": "needs an issuer",
	} {
		assert.NotContains(t, refused(t, connect.CodeInvalidArgument, words, p.SetSso, at(issuer)), hidden)
	}
	refused(t, connect.CodeInvalidArgument, "only the first owner", r.owner("other").SetSso, at(site.URL+"/good"))
	closed := signIn(t, r.addReplica(func(c *controlplane.Config) { c.Egress.Local = false }), p.token)
	refused(t, connect.CodeInvalidArgument, "loopback", closed.SetSso, at(site.URL+"/good"))

	want := &v1.Sso{Issuer: site.URL + "/good", ClientId: "client", SignInUrl: r.url + "/sso/acme", RedirectUrl: r.url + "/sso/acme/callback"}
	call(t, p.SetSso, at(site.URL+"/good"))
	refused(t, connect.CodeInvalidArgument, "its secret", p.SetSso, &v1.SetSsoRequest{Issuer: site.URL + "/moved"})
	assertProto(t, want, call(t, p.GetSso, &v1.GetSsoRequest{}).GetSso())
}
