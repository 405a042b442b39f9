package controlplane_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/people"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestTheOperatorsLinkSignsInAFirstOwnerOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.owner("acme")
	r.window().open("/").shows(http.StatusOK, "devboxes server sign-in-link")

	link, err := r.SignInLink(t.Context(), people.LinkFor{OwnerOf: "ACME", Email: " Owner <Owner@Acme.example>\r\n"})
	require.NoError(t, err)
	assert.NotContains(t, r.dump(), path.Base(link))
	assert.Empty(t, r.window().open(link).shows(http.StatusOK, "owner@acme.example").token(), "a mail scanner spends nothing")
	assert.Empty(t, r.window().request(http.MethodPost, link, nil, "cross-site").token())
	b := r.window().open(link).press("Sign in").landsInAcme("owner")
	r.window().request(http.MethodPost, link, nil, "same-origin").shows(http.StatusNotFound, "was used")

	p := b.person()
	assert.Equal(t, "owner@acme.example", call(t, p.GetOrganization, &v1.GetOrganizationRequest{}).GetEmail())
	b.request(http.MethodPost, "/sign-out", nil, "same-site")
	b.open("/").press("Sign out").shows(http.StatusOK, "Sign in")
	refused(t, connect.CodeUnauthenticated, "revoked", p.GetPerson, &v1.GetPersonRequest{})

	r.owner("other")
	for words, who := range map[string]people.LinkFor{
		"no Organization is named":    {OwnerOf: "absent"},
		"is owner@acme.example; give": {OwnerOf: "acme"},
		"another person's address":    {OwnerOf: "other", Email: "owner@acme.example"},
		"has a member with":           {MemberOf: "other", Email: "owner@acme.example"},
		"one e-mail address":          {Email: "\u212Aate@example.com"}, // its lower case is a plain k
	} {
		_, err := r.SignInLink(t.Context(), who)
		assert.ErrorContains(t, err, words)
	}
	link, err = r.SignInLink(t.Context(), people.LinkFor{OwnerOf: "other"})
	require.NoError(t, err)
	late := r.window().open(link)
	r.exec("UPDATE sign_in_links SET expires_at = now()")
	late.press("Sign in").shows(http.StatusNotFound, "has expired")
}

func TestHandingAnOrganizationToSomeoneGetsNoLinkToTheirAccount(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.owner("acme")
	unaddressed, other := r.windowOf(people.LinkFor{OwnerOf: "acme"}).person(), r.owner("other")
	call(t, unaddressed.AcceptInvitation, invitedBy(other.invite("heir@example.com", owner)))
	call(t, other.LeaveOrganization, &v1.LeaveOrganizationRequest{})

	for _, email := range []string{"", "former@other.example"} {
		_, err := r.SignInLink(t.Context(), people.LinkFor{OwnerOf: "other", Email: email})
		assert.ErrorContains(t, err, "came from acme")
	}
	assertConfined(t, r.windowOf(people.LinkFor{MemberOf: "other", Email: "heir@example.com"}).person(), "other", "acme")
	assert.Len(t, r.windowOf(people.LinkFor{OwnerOf: "Acme"}).person().organizations(), 2)
}

func TestBehindHTTPSTheCookieIsBoundToItsHost(t *testing.T) {
	t.Parallel()
	const public = "https://devboxes.example.com"
	r := start(t, func(c *controlplane.Config) { c.URL = public })
	link, err := r.SignInLink(t.Context(), people.LinkFor{Email: "owner@example.com"})
	require.NoError(t, err)
	header := r.window().stopAt("/").open(strings.TrimPrefix(link, public)).press("Sign in").header
	assert.Regexp(t, `__Host-devboxes=dvb_\S+; Path=/; Max-Age=\d+; HttpOnly; Secure; SameSite=Lax`, strings.Join(header.Values("Set-Cookie"), "\n"))
}

const mailIsIdle = "SELECT NOT EXISTS (SELECT FROM river_job WHERE queue = 'mail' AND state <> 'completed')"

func TestAMailedLinkRevealsNobodyAndIsLimited(t *testing.T) {
	t.Parallel()
	mail := startMailServer(t, people.StartTLS)
	r := start(t, withSignIn(people.Config{Mail: &mail.Mail}))
	owner := r.ownerWindow(controlplane.Founding{Name: "acme"}).person()
	ask := func(b *window, email string) string {
		text := b.press("Mail me a link", "email", email).shows(http.StatusOK, "on its way").text()
		return strings.ReplaceAll(text, strings.ToLower(email), "")
	}
	b := r.window().open("/device")
	assert.Equal(t, ask(r.window().open("/"), "stranger@example.com"), ask(b, "OWNER@acme.example"))
	first := mail.next()
	assert.Equal(t, "owner@acme.example", first.to)
	assert.NotContains(t, r.dump(), path.Base(first.link()))
	b.open(first.link()).press("Sign in").shows(http.StatusOK, "Sign in a device")
	assert.Equal(t, []string{"acme"}, b.person().organizations())

	for range 6 {
		ask(r.window().open("/"), "owner@acme.example")
	}
	r.await(mailIsIdle)
	require.Len(t, mail.inbox, 4, "five in all, and none to the stranger")
	for range 4 {
		mail.next()
	}
	r.window().open("/").press("Mail me a link", "email", "a@example.com\r\nBcc: b@example.com").shows(http.StatusBadRequest, "one e-mail address")
	r.window().open("/").press("Mail me a link", "email", strings.Repeat("a", 20<<10)).shows(http.StatusBadRequest, "16 KiB")

	invited := call(t, owner.CreateInvitation, &v1.CreateInvitationRequest{Email: "new@example.com", Role: admin})
	assert.True(t, invited.GetMailed())
	assert.Equal(t, invited.GetLink(), mail.next().link())
	b = r.window()
	b.request(http.MethodPost, invited.GetLink(), url.Values{"name": {"Guest"}}, "same-origin").shows(http.StatusForbidden, "Sign in first")
	b.open(invited.GetLink()).press("Mail me a link")
	b.open(mail.next().link()).press("Sign in").press("Join as new@example.com").landsInAcme("admin")
	assert.NotContains(t, r.dump(), path.Base(invited.GetLink()))

	for i := range 6 {
		assert.Equal(t, i < 5, call(t, owner.CreateInvitation, &v1.CreateInvitationRequest{Email: "pestered@example.com"}).GetMailed())
	}

	r.exec(`INSERT INTO mailings SELECT id::text, 'mail.invitation', now() + interval '1 day' FROM organizations, generate_series(1, 992)`)
	for i, email := range []string{"thousandth@example.com", "next@example.com"} {
		assert.Equal(t, i == 0, call(t, owner.CreateInvitation, &v1.CreateInvitationRequest{Email: email}).GetMailed(), "an Organization has a limit too")
	}
}

func TestMailIsEncryptedUnlessTheOperatorSaysOtherwise(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ server, client people.Encryption }{
		{people.ImplicitTLS, people.ImplicitTLS}, {people.Plaintext, people.Plaintext}, {people.Plaintext, people.StartTLS},
	} {
		mail := startMailServer(t, c.server)
		config := mail.Mail
		config.Encryption = c.client
		r := start(t, withSignIn(people.Config{Mail: &config, OpenSignUp: true}))
		b := r.window().open("/").press("Mail me a link", "email", "stranger@example.com")
		if c.server == c.client {
			b.open(mail.next().link()).press("Sign in").shows(http.StatusOK, "You belong to none yet")
			continue
		}
		r.await("SELECT errors IS NOT NULL FROM river_job WHERE queue = 'mail'")
		assert.Regexp(t, "could not send mail.*STARTTLS", r.log.take())
		assert.Empty(t, mail.inbox)
	}
}

func TestGitHubProvesOnlyVerifiedAddresses(t *testing.T) {
	t.Parallel()
	g := startGitHubLogin(t)
	r := start(t, withSignIn(people.Config{GitHub: &g.GitHub}))
	owner := r.ownerWindow(controlplane.Founding{Name: "acme"}).person()
	owner.invite("profile@example.com", member)
	owner.invite("work@example.com", viewer)
	as := func(id int64, emails ...string) *window {
		g.become(id, emails...)
		return r.window().open("/").press("Continue with GitHub")
	}
	as(1, "owner@acme.example?").shows(http.StatusForbidden, "no verified e-mail address")
	as(1, "stranger@example.com", "owner@acme.example?").shows(http.StatusForbidden, "to invite stranger@example.com")
	assert.Equal(t, []int{1}, column[int](r, "SELECT count(*) FROM people"), "a stranger leaves nothing")

	as(2, "home@example.com", "Work@example.com").press("Join acme").landsInAcme("viewer")
	assertProto(t, &v1.Person{Name: "octocat", Email: "work@example.com"}, as(2, "moved@example.com").person().self().GetPerson())
	call(t, owner.RemoveMember, &v1.RemoveMemberRequest{Member: "work@example.com"})
	as(2, "work@example.com").shows(http.StatusForbidden, "Only members and invited people")
	as(3, "owner@acme.example").landsInAcme("owner")

	for next, want := range map[string]string{
		"/device?code=B": "/device?code=B", "https://elsewhere.example": "/", "//elsewhere.example": "/", `/\elsewhere.example`: "/",
		"/\t/elsewhere.example": "/", "javascript:void(0)": "/", "/" + strings.Repeat("a", 2000): "/",
	} {
		b := r.window().stopAt("/callback").open("/sign-in/github?next=" + url.QueryEscape(next))
		callback := b.header.Get("Location")
		b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		assert.Equal(t, want, b.open(callback).header.Get("Location"), next)
	}
}

func TestAProvidersAnswerCountsOnlyInTheBrowserAndFlowThatAsked(t *testing.T) {
	t.Parallel()
	g, idp := startGitHubLogin(t), startIdentityProvider(t)
	r := start(t, withSignIn(people.Config{
		OpenSignUp: true, GitHub: &g.GitHub, OIDC: &people.OIDC{Issuer: idp.Issuer(), ClientID: idp.ClientID, ClientSecret: idp.ClientSecret},
	}))
	g.become(1, "one@example.com")
	begin := func() (*window, *url.URL) {
		b := r.window().stopAt("/callback").open("/sign-in/github")
		callback, err := url.Parse(b.header.Get("Location"))
		require.NoError(t, err)
		return b, callback
	}
	first, firsts := begin()
	second, seconds := begin()
	r.window().open(firsts.String()).shows(http.StatusBadRequest, "not started in this browser")
	second.open(firsts.String()).shows(http.StatusBadRequest, "not started in this browser")
	first.open(strings.Replace(firsts.String(), "github", "oidc", 1)).shows(http.StatusBadRequest, "not started in this browser")
	first.open(firsts.String()).shows(http.StatusOK, "one@example.com")
	first.open(firsts.String()).shows(http.StatusBadRequest, "not started in this browser")

	_, thirds := begin()
	second.open(strings.Replace(seconds.String(), seconds.Query().Get("code"), thirds.Query().Get("code"), 1)).shows(http.StatusBadRequest, "bad_verification_code")
	denied, callback := begin()
	denied.open(callback.String()+"&error=access_denied").shows(http.StatusForbidden, "access_denied")
}

func TestAnOIDCProvidersTokenIsChecked(t *testing.T) {
	t.Parallel()
	idp := startIdentityProvider(t)
	config := people.OIDC{Issuer: idp.Issuer(), ClientID: idp.ClientID, ClientSecret: idp.ClientSecret, Name: "Work"}
	r := start(t, withSignIn(people.Config{OpenSignUp: true, OIDC: &config}))
	as := func(a asserted) *window {
		idp.QueueUser(a)
		return r.window().open("/").press("Continue with Work")
	}
	good, thin := verified("1", "one@example.com"), jwt.MapClaims{"sub": "1"}
	for _, c := range []struct {
		asserted
		words string
	}{
		{good.with("email_verified", false), "no verified"},
		{good.with("email_verified", nil), "no verified"},
		{good.with("email", "Name <one@example.com>"), "no verified"},
		{good.with("nonce", "earlier"), "for another sign-in"},
		{good.with("aud", "another"), "another issuer or client"},
		{good.with("iss", "https://elsewhere.example"), "another issuer or client"},
		{good.with("exp", time.Now().Add(-time.Hour).Unix()), "expired"},
		{good.with("sub", ""), "no valid subject"},
		{asserted{thin, good.with("sub", "2").token}, "another account's"},
	} {
		b := as(c.asserted)
		assert.Contains(t, b.text(), c.words)
		assert.Empty(t, b.token(), c.words)
	}
	as(asserted{thin, good.token}).shows(http.StatusOK, "one@example.com")
	named := as(verified("2", "Two@example.com").with("email_verified", "true").with("name", "Number\n\x00Two"))
	assertProto(t, &v1.Person{Name: "Number Two", Email: "two@example.com"}, named.person().self().GetPerson())

	trusting := config
	trusting.TrustEmail = true
	r.replica = r.addReplica(withSignIn(people.Config{OpenSignUp: true, OIDC: &trusting}))
	as(verified("3", "three@example.com").with("email_verified", false)).shows(http.StatusForbidden, "no verified")
	as(verified("3", "three@example.com").with("email_verified", nil)).shows(http.StatusOK, "three@example.com")

	wrong := config
	wrong.ClientSecret = hidden + "wrong"
	r.replica = r.addReplica(withSignIn(people.Config{OIDC: &wrong}))
	assert.NotContains(t, as(good).shows(http.StatusBadRequest, "401 invalid_client").text()+r.log.take(), hidden, "this provider repeats a wrong secret")
}

// askedDevice is a client of the device flow that has its code.
type askedDevice struct {
	oauth2.Config
	*oauth2.DeviceAuthResponse
	r *rig
}

func (r *rig) askDevice(name string) askedDevice {
	r.t.Helper()
	d := askedDevice{r: r, Config: oauth2.Config{ClientID: "test", Endpoint: oauth2.Endpoint{
		DeviceAuthURL: r.url + people.DeviceCodePath, TokenURL: r.url + people.DeviceTokenPath, AuthStyle: oauth2.AuthStyleInParams,
	}}}
	var err error
	d.DeviceAuthResponse, err = d.DeviceAuth(r.t.Context(), oauth2.SetAuthURLParam("device_name", name))
	require.NoError(r.t, err)
	return d
}

// poll asks once, where the library's own loop would first wait.
func (d askedDevice) poll() (*oauth2.Token, error) {
	return d.Exchange(d.r.t.Context(), "",
		oauth2.SetAuthURLParam("grant_type", "urn:ietf:params:oauth:grant-type:device_code"), oauth2.SetAuthURLParam("device_code", d.DeviceCode))
}

func (d askedDevice) isTold(code string) {
	d.r.t.Helper()
	_, err := d.poll()
	assert.ErrorContains(d.r.t, err, code)
}

// device returns a device that the browser has approved.
func (r *rig) device(b *window) *person {
	r.t.Helper()
	d := r.askDevice("laptop")
	b.open(d.VerificationURIComplete).press("Approve")
	token, err := d.poll()
	require.NoError(r.t, err)
	return signIn(r.t, r.replica, token.AccessToken)
}

func TestADeviceIsSignedInOnceByABrowser(t *testing.T) {
	t.Parallel()
	r := start(t)
	b, d := r.ownerWindow(controlplane.Founding{Name: "acme"}), r.askDevice("<b>laptop</b>")
	assert.Equal(t, "/sign-in", r.window().open(d.VerificationURIComplete).url.Path)
	b.request(http.MethodPost, "/device", url.Values{"code": {d.UserCode}, "answer": {"approve"}}, "cross-site")
	b.open(d.VerificationURI).press("Continue", "code", "BBBB-BBB").shows(http.StatusNotFound, "No device is waiting")
	b.open(d.VerificationURI).press("Continue", "code", " "+strings.ToLower(strings.ReplaceAll(d.UserCode, "-", " ")))
	for _, words := range []string{d.UserCode, "<b>laptop</b>", "127.0.0.1", "owner@acme.example"} {
		b.shows(http.StatusOK, words)
	}
	d.isTold("authorization_pending")
	b.press("Approve").shows(http.StatusOK, "Approved")
	token, err := d.poll()
	require.NoError(t, err)
	d.isTold("invalid_grant")
	device := signIn(t, r.replica, token.AccessToken)
	assert.Equal(t, []string{"acme"}, device.organizations())

	d = r.askDevice("stranger")
	posing := r.window()
	posing.client.Jar.SetCookies(posing.url, []*http.Cookie{{Name: "devboxes", Value: device.token}})
	posing.open(d.VerificationURIComplete).shows(http.StatusForbidden, "cannot sign in another")
	b.open(d.VerificationURIComplete).press("Deny")
	d.isTold("access_denied")
	d = r.askDevice("slow")
	r.exec("UPDATE device_requests SET expires_at = now() - interval '1 minute'")
	d.isTold("expired_token")
	b.open(d.VerificationURIComplete).shows(http.StatusNotFound, "No device is waiting")

	listed := call(t, device.ListSignIns, &v1.ListSignInsRequest{}).GetSignIns()
	require.Equal(t, []bool{true, false}, each(listed, (*v1.SignIn).GetCurrent))
	assert.Equal(t, "<b>laptop</b>", listed[0].GetName())
	refused(t, absent, "no sign-in with that id", r.signedIn("other@example.com").RevokeSignIn, &v1.RevokeSignInRequest{Id: listed[1].GetId()})
	call(t, device.RevokeSignIn, &v1.RevokeSignInRequest{Id: listed[1].GetId()})
	assert.Equal(t, "/sign-in", b.open("/").url.Path)
	r.exec("UPDATE sign_ins SET expires_at = now()")
	refused(t, connect.CodeUnauthenticated, "expired", device.GetPerson, &v1.GetPersonRequest{})

	r.addReplica()
	r.await("SELECT NOT EXISTS (SELECT FROM sign_ins) AND NOT EXISTS (SELECT FROM device_requests)")
}

func TestAPersonFoundsAFewOrganizations(t *testing.T) {
	t.Parallel()
	r := start(t)
	p, stranger := r.ownerWindow(controlplane.Founding{Name: "acme"}).person(), r.signedIn("stranger@example.com")
	refused(t, connect.CodePermissionDenied, "only an Organization's owner", stranger.CreateOrganization, &v1.CreateOrganizationRequest{Name: "theirs"})
	refused(t, connect.CodeAlreadyExists, "is taken", p.CreateOrganization, &v1.CreateOrganizationRequest{Name: "ACME"})
	refused(t, connect.CodeInvalidArgument, "1 to 40 letters", p.CreateOrganization, &v1.CreateOrganizationRequest{Name: "a/b"})
	for i := range 10 {
		call(t, p.CreateOrganization, &v1.CreateOrganizationRequest{Name: fmt.Sprint("Team", i)})
	}
	refused(t, connect.CodeResourceExhausted, "at most 10", p.CreateOrganization, &v1.CreateOrganizationRequest{Name: "more"})
	refused(t, connect.CodeInvalidArgument, "organization switch", p.GetOrganization, &v1.GetOrganizationRequest{})
	refused(t, connect.CodeInvalidArgument, "blank", p.UpdatePerson, &v1.UpdatePersonRequest{Name: " \n"})
	call(t, p.UpdatePerson, &v1.UpdatePersonRequest{Name: " The  Founder\r\n"})
	there, err := p.enter("team3")
	require.NoError(t, err)
	assert.Equal(t, owner, there.GetRole())
	assert.Equal(t, "The Founder", there.GetPerson())

	stranger = signIn(t, r.addReplica(withSignIn(people.Config{OpenSignUp: true})), stranger.token)
	call(t, stranger.CreateOrganization, &v1.CreateOrganizationRequest{Name: "theirs"})
	_, err = p.enter("theirs")
	assert.Equal(t, absent, connect.CodeOf(err))

	r.exec(`INSERT INTO sign_ins (person_id, method, device, name, expires_at)
		SELECT id, 'mail', false, 'more', now() + interval '1 day' FROM people, generate_series(1, 99) WHERE email = 'owner@acme.example'`)
	assert.Len(t, call(t, r.signedIn("owner@acme.example").ListSignIns, &v1.ListSignInsRequest{}).GetSignIns(), 100)
	refused(t, connect.CodeUnauthenticated, "revoked", p.GetPerson, &v1.GetPersonRequest{})
}
