package controlplane_test

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/tunnel"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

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
