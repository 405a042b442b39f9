package controlplane_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/tunnel"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestEveryRPCDeclaresAnOperationAndHasACase(t *testing.T) {
	t.Parallel()
	cases := operationCases(nil)
	for _, c := range everyRPC() {
		name := c.method.FullName()
		assert.Regexp(t, `^[a-z]+\.[a-z]+$`, c.GetName(), name)
		kinds := []bool{c.GetRole() != noRole, c.GetRunner(), c.GetPersonal(), c.GetOpen()}
		assert.Len(t, slices.DeleteFunc(kinds, func(is bool) bool { return !is }), 1, "%s is for one kind of Caller", name)
		assert.False(t, c.method.IsStreamingClient(), "the Guard does not audit a stream of requests, like %s", name)
		if assert.Contains(t, cases, c.GetName(), "%s needs a case in operationCases", name) {
			assert.Equal(t, cases[c.GetName()].role, c.GetRole(), name)
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(cases)), each(everyRPC(), rpc.GetName), "each operation has one RPC")
}

func TestEveryOperationChecksItsCaller(t *testing.T) {
	t.Parallel()
	r := start(t)
	foreign := start(t).owner("acme").token
	for _, c := range everyRPC() {
		if !c.GetPersonal() && !c.GetOpen() {
			t.Run(c.GetName(), func(t *testing.T) { tryEveryCaller(t, r, c, foreign) })
		}
	}
}

// tryEveryCaller runs one operation on an Organization of its own. foreign is a token from another installation.
func tryEveryCaller(t *testing.T, r *rig, c rpc, foreign string) {
	organization := mark + "-" + c.GetName()
	ours := furnish(t, r, organization)
	want, ok := operationCases(ours.run.GetLease())[c.GetName()]
	require.True(t, ok, "it needs a case in operationCases")
	try := func(token string) (string, connect.Code) {
		var client any = signIn(t, r.replica, token)
		if c.GetRunner() {
			client = ours.run.by.as(token)
		}
		res, code := c.invoke(t, client, want.request)
		return prototext.Format(res), code
	}
	denied := func(who, token string, want connect.Code) {
		_, code := try(token)
		assert.Equal(t, want, code, who)
	}

	people := map[v1.Role]string{v1.Role_ROLE_OWNER: ours.owner.token}
	for role, name := range map[v1.Role]string{viewer: "viewer", member: "member", admin: "admin"} {
		people[role] = r.member(organization, name).token
	}
	rightful, stranger := people[c.GetRole()], r.owner("other-"+c.GetName())
	if stranger.t = t; c.GetRunner() {
		rightful, stranger.token = ours.run.by.token, stranger.runner("theirs").token
	}
	before := r.rowsOf(organization)

	denied("nobody", "", connect.CodeUnauthenticated)
	denied("another installation's owner", foreign, connect.CodeUnauthenticated)
	for kind, token := range forgeries(t, rightful) {
		denied(kind, token, connect.CodeUnauthenticated)
	}
	if !c.GetRunner() {
		denied("a Runner", ours.run.by.token, connect.CodePermissionDenied)
	}
	for role, token := range people {
		if c.GetRunner() || role < c.GetRole() {
			denied(role.String(), token, connect.CodePermissionDenied)
			delete(people, role)
		}
	}
	seen, code := try(stranger.token)
	assert.Equal(t, want.stranger, code, "another Organization")
	assert.NotContains(t, strings.ToLower(seen), mark, "another Organization")
	assert.Equal(t, before, r.rowsOf(organization), "none of them changed anything")

	seen, code = try(rightful)
	assert.Equal(t, c.rightfulCode(), code)
	if strings.HasSuffix(c.GetName(), ".list") {
		assert.Contains(t, strings.ToLower(seen), mark, "there was something to hide")
	}
	// The change has been made, so a repeat may be refused for that.
	for role, token := range people {
		_, code := try(token)
		assert.Contains(t, []connect.Code{allowed, connect.CodeNotFound, connect.CodeAlreadyExists, connect.CodeFailedPrecondition}, code, role)
	}
}

// rowsOf returns all that an Organization has stored, but for its audit log.
func (r *rig) rowsOf(organization string) []string {
	r.t.Helper()
	var selects []string
	for _, table := range r.tenantTables() {
		if table != "audit_entries" {
			selects = append(selects, fmt.Sprintf("SELECT (to_jsonb(t) - 'last_used_at')::text FROM %s t JOIN organizations o ON o.id = t.organization_id WHERE o.name = $1", table))
		}
	}
	return column[string](r, strings.Join(selects, " UNION ALL ")+" ORDER BY 1", organization)
}

// forgeries returns tokens that claim what a real one does.
func forgeries(t *testing.T, genuine string) map[string]string {
	t.Helper()
	token, parts, err := jwt.NewParser().ParseUnverified(strings.TrimPrefix(genuine, "dvb_"), jwt.MapClaims{})
	require.NoError(t, err)
	resign := func(method jwt.SigningMethod, key any) string {
		token.Method, token.Header["alg"] = method, method.Alg()
		signed, err := token.SignedString(key)
		require.NoError(t, err)
		return "dvb_" + signed
	}
	forged := map[string]string{
		"no token at all": "dvb_nonsense",
		"another key":     resign(jwt.SigningMethodHS256, []byte(rand.Text())),
		"no signature":    resign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType),
	}
	token.Claims.(jwt.MapClaims)["iat"] = 1
	altered := strings.Split(resign(jwt.SigningMethodHS256, []byte(rand.Text())), ".")
	forged["altered claims"] = altered[0] + "." + altered[1] + "." + parts[2]
	return forged
}

func TestOnlyARunnerOpensATunnel(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	n := p.runner("one")
	tokens := forgeries(t, n.token)
	tokens["an owner"], tokens["nobody"] = p.token, ""
	for who, token := range tokens {
		_, err := tunnel.Dial(t.Context(), r.url, token)
		assert.ErrorIs(t, err, tunnel.ErrRefused, who)
	}

	outside := runnerv1connect.NewDispatchServiceClient(bearer{&http.Transport{DisableKeepAlives: true}, n.token}, r.url)
	refused(t, connect.CodeUnimplemented, "", outside.Claim, &runnerv1.ClaimRequest{})
}

func TestARoleAndATokenAreReadOnEveryCall(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	r.exec("UPDATE members SET role = 'viewer'")
	assert.Equal(t, viewer, call(t, p.GetOrganization, &v1.GetOrganizationRequest{}).GetRole())
	refused(t, connect.CodePermissionDenied, "session.create needs the role member", p.CreateSession, &v1.CreateSessionRequest{Task: "Work"})
	r.exec("DELETE FROM tokens")
	refused(t, connect.CodeUnauthenticated, "revoked", p.GetOrganization, &v1.GetOrganizationRequest{})
}

func TestTwoOrganizationsUseTheSameNames(t *testing.T) {
	t.Parallel()
	r := start(t)
	first, second := furnish(t, r, "first"), furnish(t, r, "second")
	before := r.rowsOf("first")

	second.run.append(0, output("second's")...)
	second.run.finish(failed)
	call(t, second.owner.SetSecret, &v1.SetSecretRequest{Name: mark, Value: "second's"})
	call(t, second.owner.DeleteProvider, &v1.DeleteProviderRequest{Name: mark})
	call(t, second.owner.DeleteRunner, &v1.DeleteRunnerRequest{Name: mark})
	second.owner.cancel(mark + "-2")

	assert.Equal(t, before, r.rowsOf("first"))
	assert.Equal(t, running, first.owner.session(mark+"-1").GetState())
	assert.Empty(t, printed(first.owner.log(mark+"-1")))
}

func TestOnlyTheMachinesOwnerNamesLocalThings(t *testing.T) {
	t.Parallel()
	r := start(t)
	local := r.found(controlplane.Founding{Name: "acme", Local: true})
	project := func(name, url string) *v1.CreateProjectRequest {
		return &v1.CreateProjectRequest{Project: &v1.Project{Name: name, Repositories: repositories(url)}}
	}
	provider := &v1.AddProviderRequest{Provider: &v1.Provider{Name: "ollama", Api: v1.ModelApi_MODEL_API_CHAT, Url: "LOCALHOST:11434"}}
	forge := &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITEA, Url: "http://[::1]:3000"}, Token: "token"}
	projects := []*v1.CreateProjectRequest{project("a", "/srv/api"), project("b", "file:///srv/api"), project("c", "http://127.0.0.1:3000/acme/api")}

	const words = "only the first owner"
	colleague := r.member("acme", "admin")
	for _, p := range []*person{colleague, r.owner("other")} {
		refused(t, connect.CodeInvalidArgument, words, p.AddProvider, provider)
		refused(t, connect.CodeInvalidArgument, words, p.AddForge, forge)
		for _, req := range projects {
			refused(t, connect.CodeInvalidArgument, words, p.CreateProject, req)
		}
	}
	call(t, local.AddProvider, provider)
	call(t, local.AddForge, forge)
	for _, req := range projects {
		call(t, local.CreateProject, req)
	}

	call(t, colleague.UpdateProject, updating(&v1.Project{Name: "a", Model: "ollama/qwen3"}, "model"))
	refused(t, connect.CodeInvalidArgument, words, colleague.UpdateProject, updating(project("a", "/srv/other").GetProject(), "repositories"))
}
