package controlplane_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/controlplane/people"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

func withSignIn(config people.Config) option {
	return func(c *controlplane.Config) { c.SignIn = config }
}

// signedIn returns the person with that address, who is added if need be, with a new sign-in.
func (r *rig) signedIn(email string) *person {
	r.t.Helper()
	return r.windowOf(people.LinkFor{Email: email}).person()
}

// windowOf returns a browser that has used the operator's link.
func (r *rig) windowOf(who people.LinkFor) *window {
	r.t.Helper()
	link, err := r.SignInLink(r.t.Context(), who)
	require.NoError(r.t, err)
	return r.window().open(link).press("Sign in")
}

// ownerWindow founds an Organization, and signs its owner in as owner@NAME.example.
func (r *rig) ownerWindow(f controlplane.Founding) *window {
	r.t.Helper()
	r.found(f)
	return r.windowOf(people.LinkFor{OwnerOf: f.Name, Email: "owner@" + f.Name + ".example"})
}

// naming chooses an Organization in each request.
type naming struct {
	bearer
	organization string
}

func (n naming) Do(r *http.Request) (*http.Response, error) {
	r.Header.Set(v1.OrganizationHeader, n.organization)
	return n.bearer.Do(r)
}

// enter runs organization.get in one of a person's Organizations.
func (p *person) enter(organization string) (*v1.GetOrganizationResponse, error) {
	client := naming{bearer{&http.Transport{DisableKeepAlives: true}, p.token}, organization}
	return api.NewOrganizationServiceClient(client, p.at.url).GetOrganization(p.t.Context(), &v1.GetOrganizationRequest{})
}

// invite returns the link.
func (p *person) invite(email string, role v1.Role) string {
	p.t.Helper()
	return call(p.t, p.CreateInvitation, &v1.CreateInvitationRequest{Email: email, Role: role}).GetLink()
}

func invitedTo(organization string) *v1.AcceptInvitationRequest {
	return &v1.AcceptInvitationRequest{Invitation: &v1.AcceptInvitationRequest_Organization{Organization: organization}}
}

func invitedBy(link string) *v1.AcceptInvitationRequest {
	return &v1.AcceptInvitationRequest{Invitation: &v1.AcceptInvitationRequest_Link{Link: link}}
}

func (p *person) self() *v1.GetPersonResponse {
	p.t.Helper()
	return call(p.t, p.GetPerson, &v1.GetPersonRequest{})
}

func (p *person) organizations() []string {
	p.t.Helper()
	return each(p.self().GetMemberships(), (*v1.Membership).GetOrganization)
}

// window is a browser with cookies of its own, and the page that it shows.
type window struct {
	t      *testing.T
	at     *replica
	client *http.Client

	url    *url.URL
	status int
	header http.Header
	page   *html.Node
}

func (r *rig) window() *window {
	jar, err := cookiejar.New(nil)
	require.NoError(r.t, err)
	home, err := url.Parse(r.url)
	require.NoError(r.t, err)
	return &window{t: r.t, at: r.replica, url: home, client: &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// stopAt keeps the browser from following a redirect to a path with that ending.
func (b *window) stopAt(ending string) *window {
	b.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if ending != "" && strings.HasSuffix(next.URL.Path, ending) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return b
}

func (b *window) open(address string) *window {
	b.t.Helper()
	return b.request(http.MethodGet, address, nil, "none")
}

// request says in Sec-Fetch-Site what kind of page it came from.
func (b *window) request(method, address string, form url.Values, site string) *window {
	b.t.Helper()
	target, err := b.url.Parse(address)
	require.NoError(b.t, err)
	req, err := http.NewRequestWithContext(b.t.Context(), method, target.String(), strings.NewReader(form.Encode()))
	require.NoError(b.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Sec-Fetch-Site", site)
	res, err := b.client.Do(req)
	require.NoError(b.t, err)
	defer res.Body.Close()
	b.url, b.status, b.header = res.Request.URL, res.StatusCode, res.Header
	b.page, err = html.Parse(io.LimitReader(res.Body, 1<<20))
	require.NoError(b.t, err)
	if onward, ok := strings.CutPrefix(res.Header.Get("Refresh"), "0; url="); ok {
		return b.open(onward)
	}
	return b
}

func attributeOf(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func textIn(node *html.Node) string {
	var text strings.Builder
	for n := range node.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func (b *window) text() string { return textIn(b.page) }

// press follows the link, or submits the form of the button, with that text. typed is pairs of name and value.
func (b *window) press(text string, typed ...string) *window {
	b.t.Helper()
	for node := range b.page.Descendants() {
		if node.Type != html.ElementNode || textIn(node) != text {
			continue
		}
		switch node.Data {
		case "a":
			return b.open(attributeOf(node, "href"))
		case "button":
			return b.submit(node, typed)
		}
	}
	require.FailNow(b.t, "nothing to press", "%q is not on the page: %s", text, b.text())
	return nil
}

func (b *window) submit(button *html.Node, typed []string) *window {
	b.t.Helper()
	form, values, entered := button.Parent, url.Values{}, url.Values{}
	for node := range form.Descendants() {
		if name := attributeOf(node, "name"); name != "" && (node.Data == "input" || node == button) {
			values.Set(name, attributeOf(node, "value"))
		}
	}
	for i := 0; i < len(typed); i += 2 {
		require.Contains(b.t, values, typed[i], "the form has no such field")
		entered.Set(typed[i], typed[i+1])
	}
	maps.Copy(values, entered)
	if attributeOf(form, "method") == "get" {
		return b.open(attributeOf(form, "action") + "?" + values.Encode())
	}
	return b.request(http.MethodPost, attributeOf(form, "action"), values, "same-origin")
}

func (b *window) shows(status int, words string) *window {
	b.t.Helper()
	assert.Equal(b.t, status, b.status, b.text())
	assert.Contains(b.t, b.text(), words)
	return b
}

// landsInAcme checks that the browser has come to that Organization's console, and with which role.
func (b *window) landsInAcme(role string) *window {
	b.t.Helper()
	assert.Equal(b.t, http.StatusOK, b.status, b.text())
	assert.Regexp(b.t, "^/o/acme(/start)?$", b.url.Path)
	return b.open("/account").shows(http.StatusOK, "acme, as "+role)
}

// token is empty if nobody is signed in.
func (b *window) token() string {
	home, _ := url.Parse(b.at.url)
	for _, cookie := range b.client.Jar.Cookies(home) {
		if cookie.Name == web.CookieName(b.at.url) {
			return cookie.Value
		}
	}
	return ""
}

// person calls the API with the browser's sign-in.
func (b *window) person() *person {
	b.t.Helper()
	require.NotEmpty(b.t, b.token(), b.text())
	return signIn(b.t, b.at, b.token())
}
