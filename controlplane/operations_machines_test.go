package controlplane_test

import (
	"testing"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func init() {
	stoppedLater["app.resume"], stoppedLater["app.finish"] = absent, absent // only the person who began a setup has its state
}

func federating(name string) *v1.CreateFederationRequest {
	return &v1.CreateFederationRequest{Federation: &v1.Federation{
		Name: name, System: v1.CiSystem_CI_SYSTEM_GITHUB, Repository: "acme/api", RepositoryId: 1, ServiceAccount: mark + "-ci", Operations: []string{"session.get"},
	}}
}

func (f furnished) furnishMachines(t *testing.T, r *rig) {
	t.Helper()
	call(t, f.owner.CreateServiceAccount, &v1.CreateServiceAccountRequest{Name: mark + "-ci"})
	call(t, f.owner.CreateFederation, federating(mark))

	// Only GitHub can make these.
	r.exec(`INSERT INTO shared_app VALUES (1, 'https://github.com', 'devboxes', 'client', $1, $2, $3) ON CONFLICT DO NOTHING`,
		r.config.Key.Seal(nil, "key of the shared App"), r.config.Key.Seal(nil, "client secret of the shared App"), r.config.Key.Seal(nil, "webhook secret of the shared App"))
	r.exec(`INSERT INTO installations (id, app_id, organization_id, forge_url, account, proved_by)
		SELECT (random() * 1e15)::bigint, 1, o.id, f.url, $1, 'owner' FROM organizations o JOIN forges f ON f.organization_id = o.id WHERE o.name = $2 LIMIT 1`,
		mark, call(t, f.owner.GetOrganization, &v1.GetOrganizationRequest{}).GetOrganization().GetName())
}

func machinesCases() map[string]operationCase {
	return map[string]operationCase{
		"federation.create": {admin, absent, federating("new")},
		"federation.list":   {admin, allowed, &v1.ListFederationsRequest{}},
		"federation.delete": {admin, absent, &v1.DeleteFederationRequest{Name: mark}},
		"token.exchange":    {noRole, allowed, &v1.ExchangeTokenRequest{IdentityToken: "none"}},

		"app.create":          {admin, allowed, &v1.CreateAppRequest{}},
		"app.resume":          {admin, absent, &v1.ResumeAppSetupRequest{State: "unknown"}},
		"app.finish":          {admin, absent, &v1.FinishAppSetupRequest{State: "unknown", Code: "code"}},
		"installation.bind":   {admin, allowed, &v1.BindInstallationRequest{Name: "acme"}},
		"installation.list":   {viewer, allowed, &v1.ListInstallationsRequest{}},
		"installation.unbind": {admin, absent, &v1.UnbindInstallationRequest{Name: mark}},
	}
}
