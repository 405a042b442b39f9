package controlplane_test

import (
	"fmt"
	"testing"

	"connectrpc.com/connect"
	"github.com/jackc/pgx/v5"
	"github.com/sqlc-dev/pqtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv/mcptest"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

type auditEntry struct {
	Person, Operation string
	Allowed           bool
	Target            pqtype.NullRawMessage
	Address           pqtype.Inet
}

func (e auditEntry) String() string {
	return fmt.Sprintf("%s %s %t %s", e.Person, e.Operation, e.Allowed, e.Target.RawMessage)
}

func (r *rig) auditLog() []auditEntry {
	r.t.Helper()
	rows, _ := r.sql.Query(r.t.Context(), `SELECT p.name, a.operation, a.allowed, a.target, a.address
		FROM audit_entries a JOIN tokens t ON (t.id, t.person_id, t.organization_id) = (a.token_id, a.person_id, a.organization_id)
		JOIN people p ON p.id = a.person_id ORDER BY a.id`)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[auditEntry])
	require.NoError(r.t, err)
	return entries
}

func TestTheAuditLogHasEachChangeAndDenial(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	onlooker := r.member("acme", "viewer")

	call(t, p.SetSecret, &v1.SetSecretRequest{Name: "DB", Project: "API", Value: "value"})
	p.provider("Anthropic", 0)
	key := p.create("A private plan")
	call(t, onlooker.GetSession, &v1.GetSessionRequest{Key: key})
	refused(t, connect.CodePermissionDenied, "", onlooker.CancelSession, &v1.CancelSessionRequest{Key: key})
	n := p.runner("one")
	n.listen(&runnerv1.ListenRequest{})
	n.claim().finish(succeeded)
	call(t, p.DeleteSecret, &v1.DeleteSecretRequest{Name: "DB", Project: "api"})
	// The mask leaves the model out, so it is never checked, and must not spoil the entry.
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", Model: "\x00", Runner: "one"}, "runner"))
	call(t, p.AllowHost, &v1.AllowHostRequest{Name: "api", Host: "files.example.com"})

	entries := r.auditLog()
	assert.Equal(t, []string{
		`owner blueprint.commit true {"name": "plain"}`,
		`owner project.create true {"name": "api"}`,
		`owner secret.set true {"name": "DB", "project": "api"}`,
		`owner provider.add true {"name": "anthropic"}`,
		`owner session.create true {"key": "API-1", "project": "api"}`,
		`viewer session.cancel false `,
		`owner runner.create true {"name": "one"}`,
		`owner secret.delete true {"name": "DB", "project": "api"}`,
		`owner project.update true {"name": "api"}`,
		`owner project.allow true {"host": "files.example.com", "name": "api"}`,
	}, each(entries, auditEntry.String))

	for _, address := range append(each(entries, func(e auditEntry) pqtype.Inet { return e.Address }), column[pqtype.Inet](r, "SELECT address FROM runners")...) {
		assert.Equal(t, "127.0.0.1/32", address.IPNet.String())
	}
	assert.Equal(t, []string{"session.cancel"}, column[string](r, "SELECT operation FROM audit_entries WHERE target IS NULL"))
	assert.Equal(t, []string{"session.create"}, column[string](r, "SELECT operation FROM audit_entries WHERE target ->> 'key' = $1", key))
}

func TestTheAuditLogKeepsNoQueryOfAURL(t *testing.T) {
	t.Parallel()
	r := start(t)
	tracker := mcptest.Start(t, mcptest.Options{})
	call(t, r.toolOwner().AddToolServer, &v1.AddToolServerRequest{Name: "tracker", Url: tracker.URL + "?key=" + hidden})
	assert.Equal(t, []string{tracker.URL}, column[string](r, "SELECT target ->> 'url' FROM audit_entries WHERE operation = 'tool.add'"))
}
