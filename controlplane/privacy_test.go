package controlplane_test

import (
	"regexp"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// dump returns every row of every table as text, in which bytes are hexadecimal.
func (r *rig) dump() string {
	r.t.Helper()
	var rows []string
	for _, table := range r.tables() {
		rows = append(rows, column[string](r, "SELECT t::text FROM "+table+" t")...)
	}
	return strings.Join(rows, "\n")
}

func TestACredentialInAURLIsNeitherStoredNorRepeated(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.owner("acme")
	for _, url := range []string{"https://user:" + hidden + "@git.example.com/acme/api", "https://git.example.com/acme/api?token=" + hidden} {
		_, forge := p.AddForge(t.Context(), &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GIT, Url: url}, Token: "token"})
		_, provider := p.AddProvider(t.Context(), &v1.AddProviderRequest{Provider: &v1.Provider{Name: "p", Api: v1.ModelApi_MODEL_API_CHAT, Url: url}})
		for _, err := range []error{forge, provider} {
			require.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
			assert.NotContains(t, err.Error(), hidden)
		}
		if _, err := p.CreateProject(t.Context(), &v1.CreateProjectRequest{Project: &v1.Project{Name: "api", Repositories: repositories(url)}}); err != nil {
			assert.NotContains(t, err.Error(), hidden)
		}
	}
	assert.NotContains(t, r.dump(), hidden)
}

func TestAnAssignmentHasItsOwnSecretsAndNoOthers(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	p.plainProject("web", "https://other.example.com/acme/web")
	for _, s := range [][3]string{{"SHARED", "", "all"}, {"DB", "", "all"}, {"DB", "API", "stale"}, {"DB", "api", "api's"}, {"db", "api", "lower"}, {"CDN", "web", "web's"}, {"GONE", "", "x"}} {
		call(t, p.SetSecret, &v1.SetSecretRequest{Name: s[0], Project: s[1], Value: s[2]})
	}
	call(t, p.DeleteSecret, &v1.DeleteSecretRequest{Name: "GONE"})
	refused(t, connect.CodeNotFound, "secret list", p.DeleteSecret, &v1.DeleteSecretRequest{Name: "CDN"})
	for url, token := range map[string]string{"git.example.com": "ours", "git.example.com/acme/api": "deeper", "http://git.example.com": "plain", "other.example.com": "web's"} {
		call(t, p.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GIT, Url: url}, Token: token})
	}
	p.provider("anthropic", 0)

	p.createIn("api", "Work")
	run := p.runner("one").claim()
	assert.ElementsMatch(t, []string{"SHARED=all", "DB=api's", "db=lower"},
		each(run.GetSecrets(), func(s *runnerv1.Secret) string { return s.GetName() + "=" + s.GetValue() }))
	assert.Equal(t, []string{"ours"}, each(run.GetRemotes(), (*runnerv1.Remote).GetToken))
	assert.Empty(t, run.GetModels(), "its Blueprint has no agent")
}

func TestASealedValueOpensOnlyInItsOwnRow(t *testing.T) {
	t.Parallel()
	for statement, words := range map[string]string{
		"UPDATE secrets SET sealed_value = (SELECT sealed_value FROM secrets ORDER BY updated_at LIMIT 1)": "devboxes secret set",
		"UPDATE providers SET url = 'https://elsewhere.example.com'":                                       "devboxes provider add",
		"UPDATE forges SET sealed_token = (SELECT sealed_key FROM providers LIMIT 1)":                      "devboxes forge add",
	} {
		r := start(t)
		furnish(t, r, "first")
		second := furnish(t, r, "second")
		r.exec(statement)
		second.run.by.findsNothing()
		run := second.owner.run(mark+"-2", 1)
		assert.Equal(t, failed, run.GetState())
		assert.Contains(t, run.GetReason(), words)
	}
}

func TestAnInternalErrorShowsOnlyAReference(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	key := p.create("Work")
	run := p.runner("one").claim()
	check := func(table string, try func() error) {
		t.Helper()
		r.exec("ALTER TABLE " + table + " RENAME TO moved")
		defer r.exec("ALTER TABLE moved RENAME TO " + table)
		err := try()
		require.Error(t, err)
		found := regexp.MustCompile(`^internal: the control plane failed; its log has the cause under the reference (\w+)$`).FindStringSubmatch(err.Error())
		require.NotNil(t, found, err)
		assert.Regexp(t, "reference="+found[1]+" .*"+table, r.log.take())
	}
	list := func() error { _, err := p.ListProjects(t.Context(), &v1.ListProjectsRequest{}); return err }
	check("projects", list)
	check("tokens", list)
	check("events", func() error { _, err := p.read(&v1.StreamEventsRequest{Key: key}, nil); return err })
	check("checkpoints", func() error {
		_, err := run.by.SaveCheckpoint(t.Context(), saving(run.GetLease(), 1, "work"))
		return err
	})
}
