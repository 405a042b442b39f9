package controlplane_test

import (
	"testing"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func init() {
	stoppedLater["app.resume"], stoppedLater["app.finish"] = absent, absent // only the person who began a setup has its state
}

func (f furnished) furnishMachines(t *testing.T, r *rig) {
	t.Helper()
	// Only GitHub can make these.
	r.exec(`INSERT INTO shared_app VALUES (1, 'https://github.com', 'devboxes', 'client', $1, $2, $3) ON CONFLICT DO NOTHING`,
		r.config.Key.Seal(nil, "key of the shared App"), r.config.Key.Seal(nil, "client secret of the shared App"), r.config.Key.Seal(nil, "webhook secret of the shared App"))
	r.exec(`INSERT INTO installations (id, app_id, organization_id, forge_url, account, proved_by)
		SELECT (random() * 1e15)::bigint, 1, o.id, f.url, $1, 'owner' FROM organizations o JOIN forges f ON f.organization_id = o.id WHERE o.name = $2 LIMIT 1`,
		mark, call(t, f.owner.GetOrganization, &v1.GetOrganizationRequest{}).GetOrganization().GetName())
}

func machinesCases() map[string]operationCase {
	return map[string]operationCase{
		"app.create":          {admin, allowed, &v1.CreateAppRequest{}},
		"app.resume":          {admin, absent, &v1.ResumeAppSetupRequest{State: "unknown"}},
		"app.finish":          {admin, absent, &v1.FinishAppSetupRequest{State: "unknown", Code: "code"}},
		"installation.bind":   {admin, allowed, &v1.BindInstallationRequest{Name: "acme"}},
		"installation.list":   {viewer, allowed, &v1.ListInstallationsRequest{}},
		"installation.unbind": {admin, absent, &v1.UnbindInstallationRequest{Name: mark}},
	}
}
