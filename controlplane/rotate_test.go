package controlplane_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/seal"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func withKey(key seal.Key) option { return func(c *controlplane.Config) { c.Key = key } }

// sealAsReleased is Seal as it was before keys had ids.
func sealAsReleased(t *testing.T, key seal.Key, value, place string) []byte {
	t.Helper()
	secret, err := base64.StdEncoding.DecodeString(key.Encode())
	require.NoError(t, err)
	aead, err := chacha20poly1305.NewX(secret)
	require.NoError(t, err)
	nonce := []byte(rand.Text()[:aead.NonceSize()])
	return aead.Seal(append([]byte{seal.FirstFormat}, nonce...), nonce, []byte(value), []byte(place))
}

// sealedValues returns those of every table.
func (r *rig) sealedValues() [][]byte {
	selects := column[string](r, `SELECT format('SELECT %I FROM %I WHERE length(%1$I) > 0', column_name, table_name)
		FROM information_schema.columns WHERE table_schema = 'public' AND column_name LIKE 'sealed\_%'`)
	return column[[]byte](r, strings.Join(selects, " UNION ALL "))
}

func (r *rig) refusesToStartWith(key seal.Key) {
	r.t.Helper()
	config := r.config
	config.Key = key
	_, err := controlplane.Open(r.t.Context(), config)
	require.ErrorContains(r.t, err, "encryption key")
}

func TestAfterARotationTheOldKeyOpensNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	ours := furnish(t, r, "acme")
	old, next := r.config.Key, seal.NewKey()
	// A table that the rotation has never heard of.
	r.exec("CREATE TABLE novelties (id integer PRIMARY KEY, sealed_note bytea)")
	r.exec("INSERT INTO novelties VALUES (1, $1), (2, NULL), (3, '')", sealAsReleased(t, old, "note", "here"))
	r.await("SELECT count(*) = 1 FROM replicas")

	both := r.addReplica(withKey(next.With(old)))
	rotation, err := both.RotateKey(t.Context())
	require.NoError(t, err)
	assert.False(t, rotation.Done)
	assert.EqualValues(t, 1, rotation.Replicas, "the first could not open what was resealed")
	assert.Zero(t, rotation.Resealed)
	r.stop()
	r.await("SELECT count(*) = 1 FROM replicas")
	r.refusesToStartWith(old) // the other replica seals with the new key

	// It is cut short, once the signing key is done.
	r.exec("ALTER TABLE novelties RENAME TO zz_novelties")
	r.exec("CREATE TRIGGER stuck BEFORE UPDATE ON zz_novelties EXECUTE FUNCTION refuse_update()")
	_, err = both.RotateKey(t.Context())
	require.ErrorContains(t, err, "zz_novelties.sealed_note")
	rotation, err = both.InspectKeys(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int64{"zz_novelties.sealed_note": 1}, rotation.Left)
	r.refusesToStartWith(next)

	r.exec("DROP TRIGGER stuck ON zz_novelties")
	rotation, err = both.RotateKey(t.Context())
	require.NoError(t, err)
	assert.True(t, rotation.Done)
	assert.EqualValues(t, 1, rotation.Resealed)
	both.stop()

	values := r.sealedValues()
	require.Greater(t, len(values), 7)
	for _, sealed := range values {
		_, err := old.Reseal(sealed)
		require.ErrorIs(t, err, seal.ErrWrongKey)
		_, err = next.Reseal(sealed)
		require.NoError(t, err)
	}
	note, err := next.Open(column[[]byte](r, "SELECT sealed_note FROM zz_novelties WHERE id = 1")[0], "here")
	require.NoError(t, err)
	assert.Equal(t, "note", string(note))
	r.refusesToStartWith(old)
	n := dial(t, r.addReplica(withKey(next)), ours.run.by.token)
	assert.Equal(t, hidden+"code", held{ours.run.Assignment, n}.bundle())
	assert.Contains(t, n.claim().Confidential(), hidden+"secret")
}

func TestARotationKeepsAWriteThatOvertakesItAndCountsDamage(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	for _, name := range []string{"FIRST", "SECOND", "DAMAGED"} {
		call(t, p.SetSecret, &v1.SetSecretRequest{Name: name, Value: "old " + name})
	}
	key := p.create("Work")
	r.exec("UPDATE secrets SET sealed_value = sealed_value || 'x' WHERE name = 'DAMAGED'")
	run := p.runner("one")
	r.exec("INSERT INTO checkpoints SELECT organization_id, id, $1, $1 FROM sessions WHERE key = $2", r.config.Key.Seal(nil, "old"), key)
	r.stop()
	next := seal.NewKey()
	both := r.addReplica(withKey(next.With(r.config.Key)))

	// The rotation reads the old checkpoint, and then waits for the one that replaces it.
	writer, err := r.sql.Begin(t.Context())
	require.NoError(t, err)
	newer := next.Seal([]byte("newer"), "new")
	_, err = writer.Exec(t.Context(), "UPDATE checkpoints SET sealed_checkpoint = $1", newer)
	require.NoError(t, err)
	var rotating sync.WaitGroup
	var rotation controlplane.Rotation
	rotating.Go(func() { rotation, err = both.RotateKey(t.Context()) })
	r.await("SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')")
	require.NoError(t, writer.Commit(t.Context()))
	rotating.Wait()
	require.NoError(t, err)

	assert.Equal(t, [][]byte{newer}, column[[]byte](r, "SELECT sealed_checkpoint FROM checkpoints"))
	assert.Equal(t, controlplane.Rotation{
		Key: fmt.Sprintf("%x", next.IDs()[0]), Resealed: 4, Left: map[string]int64{"secrets.sealed_value": 1}, Damaged: 1, Done: true,
	}, rotation)
	r.exec("DELETE FROM secrets WHERE name = 'DAMAGED'")
	assert.Subset(t, dial(t, r.addReplica(withKey(next)), run.token).claim().Confidential(), []string{"old FIRST", "old SECOND"})
}
