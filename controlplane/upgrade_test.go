package controlplane_test

import (
	"os"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/seal"
	"github.com/devboxes/devboxes/internal/testenv"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// writeAsReleased fills an empty database as the release before teams did: a Session whose first
// Run has ended and whose second is queued. It returns the tokens of the owner and of a Runner.
func (r *rig) writeAsReleased() (ownerToken, runnerToken string) {
	t := r.t
	migrations, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(r.sql), os.DirFS("../db/migrations"))
	require.NoError(t, err)
	defer migrations.Close()
	_, err = migrations.UpTo(t.Context(), 7)
	require.NoError(t, err)

	// One id serves for every row, and ID stands for it.
	id, signingKey := uuid.NewString(), strings.Repeat("k", 32)
	insert := func(into string, args ...any) {
		r.exec("INSERT INTO "+strings.ReplaceAll(into, "ID", "'"+id+"'"), args...)
	}
	sealed := func(value, place string) []byte {
		return sealAsReleased(t, r.config.Key, value, strings.ReplaceAll(place, "ID", id))
	}
	encoded := func(message proto.Message) string {
		wire, err := proto.Marshal(message)
		require.NoError(t, err)
		return string(wire)
	}
	work := saving(nil, 1, "code")
	insert("signing_keys VALUES (1, $1)", sealed(signingKey, "signing key 1"))
	insert("organizations VALUES (ID, 'acme')")
	insert("people VALUES (ID, 'founder', false)")
	insert("members VALUES (ID, ID, 'owner')")
	insert("tokens VALUES (ID, ID, ID)")
	insert("audit_entries (organization_id, person_id, token_id, operation, allowed) VALUES (ID, ID, ID, 'session.create', true)")
	insert("runners VALUES (ID, ID, 'one')")
	insert("forges VALUES (ID, 'https://git.example.com', $1, 'git', $2)", int32(v1.ForgeKind_FORGE_KIND_GIT), sealed("forge token", "forge ID https://git.example.com"))
	insert("secrets VALUES (ID, NULL, 'KEY', $1)", sealed("secret value", "secret ID "+uuid.Nil.String()+" KEY"))
	insert("blueprints VALUES (ID, 'plain', 1, '', $1, false)", plainBlueprint)
	insert("projects VALUES (ID, ID, 'api', $1, 1)", `{"name": "api", "blueprint": "plain", "repositories": [{"name": "api", "url": "`+remote+`"}]}`)
	insert("sessions (id, organization_id, project_id, key, title, branch, blueprint, blueprint_version, last_event) VALUES (ID, ID, ID, 'API-1', 'Work', 'work', 'plain', 1, 1)")
	insert("session_repositories VALUES (ID, ID, 'api', $1, 'main')", remote)
	insert("runs (organization_id, session_id, number, state, local, finished_at) VALUES (ID, ID, 1, 'succeeded', false, now()), (ID, ID, 2, 'queued', false, NULL)")
	insert("messages (organization_id, session_id, run_number, person_id, text) VALUES (ID, ID, 1, ID, 'Work'), (ID, ID, 2, ID, 'More')")
	insert("events VALUES (ID, ID, 1, $1)", []byte(encoded(output("built")[0])))
	insert("attachments VALUES (ID, ID, 1, 'ci.log', 3, $1)", sealed("log", "attachment ci.log ID"))
	insert("checkpoints VALUES (ID, ID, $1, $2)",
		sealed(encoded(work.GetCheckpoint()), "checkpoint ID"), sealed(encoded(&v1.GetDiffResponse{Diffs: work.GetDiffs()}), "diffs ID"))

	sign := func(audience string) string {
		token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{ID: id, Audience: jwt.ClaimStrings{audience}})
		token.Header["kid"] = "1"
		signed, err := token.SignedString([]byte(signingKey))
		require.NoError(t, err)
		return "dvb_" + signed
	}
	return sign("person"), sign("runner")
}

func TestADatabaseFromBeforeTeamsOpensWholeAndTakesANewKey(t *testing.T) {
	t.Parallel()
	r := prepare(t, testenv.Postgres(t))
	ownerToken, runnerToken := r.writeAsReleased()
	old, next := r.config.Key, seal.NewKey()
	assertWhole := func() {
		t.Helper()
		p := signIn(t, r.replica, ownerToken)
		assert.Equal(t, []v1.RunState{succeeded, queued}, each(p.session("API-1").GetRuns(), (*v1.Run).GetState))
		assert.Equal(t, []string{"built"}, printed(p.log("API-1")))
		const folder = "acme/sessions/API-1/"
		assert.Subset(t, p.export(), exported{folder + "diffs/api.patch": "code", folder + "bundles/api.bundle": "code", folder + "attachments/ci.log": "log"})
		run := dial(t, r.replica, runnerToken).claim()
		assert.Equal(t, []string{"More"}, own(run.Assignment))
		assert.Subset(t, run.Confidential(), []string{"forge token", "secret value"})
		run.finish(queued)
	}

	r.refusesToStartWith(next)
	r.replica = r.addReplica()
	assert.Equal(t, []string{"founder"}, column[string](r, "SELECT actor FROM audit_entries"))
	assertWhole()
	r.stop()

	both := r.addReplica(withKey(next.With(old)))
	rotation, err := both.RotateKey(t.Context())
	require.NoError(t, err)
	assert.True(t, rotation.Done)
	assert.EqualValues(t, 6, rotation.Resealed)
	both.stop()
	r.replica = r.addReplica(withKey(next))
	assertWhole()
	assert.Equal(t, "API-2", signIn(t, r.replica, ownerToken).create("Next"))
}
