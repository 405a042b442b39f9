package publish

import (
	"net/http"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/detect"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/seal"
	"github.com/devboxes/devboxes/internal/testenv"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestFiles(t *testing.T) {
	store, err := db.Open(t.Context(), testenv.Migrated(t))
	require.NoError(t, err)
	t.Cleanup(store.Pool.Close)
	organization, err := store.CreateOrganization(t.Context(), "acme")
	require.NoError(t, err)
	forges := &Forges{Store: store, Key: seal.NewKey(), HTTP: egress.Policy{Local: true}.HTTPClient()}

	g := forgetest.StartGitHub(t)
	url := g.CreateRepository("api", true, map[string]string{"go.mod": "go 1.24\n"})
	g.Commit("api", "next", map[string]string{"go.mod": "go 1.25\n"})
	folder := g.Git("api", "rev-parse", "--absolute-git-dir")
	open := func(url, branch string, local bool) (detect.Source, error) {
		return forges.Files(t.Context(), store.Queries, organization, &v1.Repository{Url: url, BaseBranch: branch}, local)
	}
	refused := func(err error, want string) {
		t.Helper()
		require.ErrorContains(t, err, want)
		assert.Equal(t, connect.CodeFailedPrecondition, connect.CodeOf(err))
	}

	_, err = open(url, "", true)
	refused(err, "devboxes forge add")
	_, err = open(folder, "", false)
	refused(err, "is a folder")

	require.NoError(t, store.SetForge(t.Context(), db.SetForgeParams{
		OrganizationID: organization, URL: g.URL, Kind: int32(v1.ForgeKind_FORGE_KIND_GITHUB), Username: g.User,
		SealedToken: forges.Key.Seal([]byte(g.Token), place(organization, g.URL)),
	}))
	for _, url := range []string{url, folder} {
		for branch, image := range map[string]string{"": "golang:1.24", "next": "golang:1.25"} {
			files, err := open(url, branch, true)
			require.NoError(t, err)
			proposal, err := detect.Propose(t.Context(), files)
			require.NoError(t, err)
			assert.Equal(t, image, proposal.Workspace.GetImage())
		}
		_, err = open(url, "absent", true)
		refused(err, "has no branch absent")
	}

	files, err := open(url, "", false)
	require.NoError(t, err)
	g.Limit(&forgetest.RateLimit{Status: http.StatusTooManyRequests})
	_, err = detect.Propose(t.Context(), files)
	refused(err, "is limiting this token's requests")
}
