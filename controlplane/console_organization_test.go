package controlplane_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/people"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const acmePages = "/o/acme/organization"

// says checks that an action succeeded with those words.
func (b *window) says(words string) *window {
	b.t.Helper()
	return b.shows(http.StatusOK, words)
}

// lacks checks that a page does not have those words.
func (b *window) lacks(words string) *window {
	b.t.Helper()
	assert.NotContains(b.t, b.text(), words)
	return b
}

// shownOnce returns the secret that the page reveals, and checks that opening it again does not.
func (b *window) shownOnce() string {
	b.t.Helper()
	box := b.elementWithID("revealed")
	require.NotNil(b.t, box, b.text())
	secret := textIn(box.FirstChild.FirstChild)
	b.open("").lacks(secret)
	return secret
}

func (p *person) memberID(query string) string {
	p.t.Helper()
	return call(p.t, p.ListMembers, &v1.ListMembersRequest{Query: query}).GetMembers()[0].GetId()
}

func TestConsoleAccount(t *testing.T) {
	t.Parallel()
	r := start(t)
	b := r.ownerWindow(controlplane.Founding{Name: "acme"}).open("/account").says("devboxes login " + r.url)

	b.complete("found-", "name", "no good").objects("found-", "name", "letters, digits")
	assert.Equal(t, "no good", b.heldIn("found-").Get("name"))
	b.complete("found-", "name", "ACME").objects("found-", "name", "acme")
	assert.Equal(t, "/o/second/start", b.complete("found-", "name", " Second ").url.Path)
	b.open("/account").complete("rename-", "name", "<b>Boss</b>").says("<b>Boss</b>")

	other := r.windowOf(people.LinkFor{Email: "owner@acme.example"})
	b.open("/account").press("Revoke").says("has ended")
	assert.Equal(t, "/sign-in", other.open("/account").url.Path)

	newcomer := r.windowOf(people.LinkFor{Email: "new@acme.example"}).says("You belong to none yet")
	r.found(controlplane.Founding{Name: "third"})
	inviter := r.windowOf(people.LinkFor{OwnerOf: "third"}).person()
	inviter.invite("new@acme.example", v1.Role_ROLE_VIEWER)
	assert.Equal(t, "/o/third", newcomer.open("/").press("Join third").url.Path)
	newcomer.open("/account").says("third, as viewer")
}

func TestConsoleMembers(t *testing.T) {
	t.Parallel()
	r := start(t)
	b := r.ownerWindow(controlplane.Founding{Name: "acme"}).open(acmePages + "/invitations")
	owner := b.person()

	b.complete("invite-", "email", "nobody", "role", "ROLE_ADMIN").objects("invite-", "email", "address")
	assert.Equal(t, "ROLE_ADMIN", b.heldIn("invite-").Get("role"))
	b.complete("invite-", "email", "gone@acme.example").press("Withdraw").says("No invitation is waiting")
	link := b.complete("invite-", "email", "heir@acme.example", "role", "ROLE_VIEWER").shownOnce()
	heir := r.windowOf(people.LinkFor{Email: "heir@acme.example"}).open(link).press("Join as heir@acme.example")

	b.open(acmePages+"/service-accounts").complete("create-", "name", "robot").says("Added robot")
	b.complete("role-"+owner.memberID("robot"), "role", "ROLE_ADMIN").says("robot now has the role admin")
	b.open(acmePages).lacks("robot").open(acmePages + "?q=heir").says("heir@acme.example").lacks("owner@acme.example")
	b.open(acmePages + "/service-accounts").press("Remove").says("No service accounts")

	b.open(acmePages).press("Leave this Organization").shows(http.StatusUnprocessableEntity, "owner")
	b.complete("role-"+owner.memberID("heir"), "role", "ROLE_MEMBER").says("heir@acme.example now has the role member")
	b.complete("transfer-", "member", "stranger").shows(http.StatusNotFound, "stranger")
	b.complete("transfer-", "member", "heir@acme.example").says("you are an admin")
	assert.Nil(t, b.elementWithID("remove-"+owner.memberID("heir")), "an admin cannot remove an owner")
	b.press("Leave this Organization").says("You have left acme").says("You belong to none yet")

	heir.open(acmePages + "/audit").says("organization.leave").says("email: gone@acme.example")
	heir.open("?operation=member.remove&since=2020-01-31&actor=owner@acme.example").says("robot").lacks("gone@acme.example")
	heir.open("?result=refused").says("No entry matches")
	heir.open("?since=9000-01-01").says("No entry matches")
	heir.open("?since=soon").shows(http.StatusUnprocessableEntity, "YYYY-MM-DD")
}

func TestConsoleTokens(t *testing.T) {
	t.Parallel()
	c := startCI(t)
	c.owner.plainProject("api", remote)
	call(t, c.owner.CreateFederation, c.trusting(&v1.Federation{}))
	b := c.windowOf(people.LinkFor{OwnerOf: "acme"}).open(acmePages + "/tokens")
	offered := func(b *window) (operations []string) {
		for node := range b.elementWithID("create-").Descendants() {
			if attributeOf(node, "name") == "operations" {
				operations = append(operations, attributeOf(node, "value"))
			}
		}
		return operations
	}
	assert.Subset(t, offered(b), []string{"secret.set", "session.*"})
	assert.NotContains(t, offered(b), "organization.delete", "it cannot be delegated")

	b.complete("create-", "name", "deploy").shows(http.StatusUnprocessableEntity, "at least one")
	b.complete("create-", "operations", "secret.set", "projects", "api").shows(http.StatusForbidden, "secret.set")
	assert.Equal(t, []string{"secret.set"}, b.heldIn("create-")["operations"])
	robot := signIn(t, c.replica, b.complete("create-", "operations", "session.*", "service_account", "ci").shownOnce())
	robot.create("Work")
	made := call(t, c.owner.ListTokens, &v1.ListTokensRequest{Member: "ci"}).GetTokens()[0]
	assert.Equal(t, []string{"api"}, made.GetProjects())
	assert.InDelta(t, 30*24, made.GetExpireTime().AsTime().Sub(made.GetCreateTime().AsTime()).Hours(), 1)

	colleague := c.joinedWindow(b.person(), v1.Role_ROLE_MEMBER).open(acmePages + "/tokens").lacks("deploy").lacks("CI federations")
	assert.NotContains(t, offered(colleague), "secret.set")
	colleague.complete("create-", "name", "laptop", "operations", "session.get", "lifetime", "").shownOnce()
	b.open("").says("laptop").open("?who=me").lacks("laptop")
	colleague.press("Revoke").says("No tokens")

	b.open(acmePages + "/tokens").complete("revoke-" + url.PathEscape(made.GetMemberId()+"/deploy")).says("Revoked deploy")
	_, err := robot.enter("acme")
	require.Error(t, err)
	b.complete("distrust-jobs").says("No CI job is trusted")
}

func TestConsoleSettings(t *testing.T) {
	t.Parallel()
	r, idp := start(t), startIdentityProvider(t)
	b := r.ownerWindow(controlplane.Founding{Name: "acme", Local: true}).open(acmePages + "/settings")
	p := b.person()
	p.plainProject("api", remote)
	p.worked(p.runner("one"), "old")
	r.backdate(31)
	kept := func() int32 { return call(t, p.GetRetention, &v1.GetRetentionRequest{}).GetRetention().GetDays() }

	b.complete("retain-", "days", "0").objects("retain-", "days", "from 1")
	b.complete("retain-", "days", "90").says("deleted 90 days after")
	b.complete("retain-", "days", "30").objects("retain-", "agreed", "1 Session")
	b.complete("retain-", "days", "3", "agreed", "30").objects("retain-", "agreed", "1 Session")
	assert.EqualValues(t, 90, kept())
	b.complete("retain-", "agreed", "3").says("deleted 3 days after")
	b.complete("retain-", "days", "").says("kept forever")

	b.complete("sso-", "issuer", idp.Issuer(), "client_id", idp.ClientID, "client_secret", idp.ClientSecret).says("Saved the provider").lacks(idp.ClientSecret)
	b.says(call(t, p.GetSso, &v1.GetSsoRequest{}).GetSso().GetRedirectUrl())
	b.press("Require it").shows(http.StatusUnprocessableEntity, "through the provider first")
	tenantProvider{idp: idp}.pass(b, verified("boss", "boss@example.com")).open(acmePages + "/settings").press("Require it").says("must now pass")
	b.complete("sso-").says("Saved the provider").press("Make it optional").press("Remove provider").says("is removed")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+acmePages+"/export", nil)
	require.NoError(t, err)
	res, err := b.client.Do(request)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, "attachment; filename=acme.tar.gz", res.Header.Get("Content-Disposition"))
	archive, err := gzip.NewReader(res.Body)
	require.NoError(t, err)
	content, err := io.ReadAll(archive)
	require.NoError(t, err)
	assert.Contains(t, string(content), "API-1")

	b.complete("delete-", "name", "other").objects("delete-", "name", "acme")
	b.complete("delete-", "name", "acme").says("Deleted acme").open(acmePages).shows(http.StatusNotFound, "acme")
}

func TestConsoleOrganizationAsAViewer(t *testing.T) {
	t.Parallel()
	r := start(t)
	owner := r.ownerWindow(controlplane.Founding{Name: "acme"}).person()
	call(t, owner.AddProvider, &v1.AddProviderRequest{Provider: &v1.Provider{Name: "anthropic", Api: v1.ModelApi_MODEL_API_MESSAGES}, Key: hidden})
	call(t, owner.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITHUB}, Token: hidden})
	call(t, owner.CreateServiceAccount, &v1.CreateServiceAccountRequest{Name: "robot"})
	b := r.joinedWindow(owner, v1.Role_ROLE_VIEWER)

	for page, action := range map[string]string{
		"": "remove", "/service-accounts": "create", "/tokens": "create", "/models": "delete", "/forges": "delete", "/tools": "delete", "/settings": "retain",
	} {
		b.open(acmePages + page).says("Members").lacks("Audit log").lacks("Download export")
		for node := range b.page.Descendants() {
			if attributeOf(node, "name") == "do" {
				assert.Equal(t, "leave", attributeOf(node, "value"), page)
			}
		}
		sent := url.Values{"do": {action}, "for": {"anthropic"}, "name": {"new"}, "role": {"ROLE_VIEWER"}, "operations": {"session.get"}}
		b.request(http.MethodPost, "", sent, "same-origin").shows(http.StatusForbidden, "needs the role")
	}
	for _, page := range []string{"/invitations", "/secrets", "/notifiers", "/tracing", "/audit", "/export"} {
		b.open(acmePages+page).shows(http.StatusForbidden, "needs the role")
	}
}
