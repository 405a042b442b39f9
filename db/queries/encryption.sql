-- name: AddFirstEncryptionKeys :exec
INSERT INTO encryption_keys (id, first) SELECT unnest(@ids::bytea[]), true WHERE NOT EXISTS (SELECT FROM encryption_keys) ON CONFLICT DO NOTHING;

-- name: AddEncryptionKey :exec
INSERT INTO encryption_keys (id, first) VALUES ($1, false) ON CONFLICT DO NOTHING;

-- name: ListOtherEncryptionKeys :many
SELECT k.id, k.first, EXISTS (SELECT FROM replicas r WHERE r.encryption_key_id = k.id AND r.alive_until > now())::boolean AS in_use
FROM encryption_keys k WHERE k.id <> ALL(@ids::bytea[]) ORDER BY k.id;

-- name: ForgetOtherEncryptionKeys :exec
DELETE FROM encryption_keys WHERE id <> $1;

-- name: TouchReplica :exec
WITH gone AS (DELETE FROM replicas WHERE id IN (SELECT r.id FROM replicas r WHERE r.id <> @id AND r.alive_until < now() FOR UPDATE SKIP LOCKED))
INSERT INTO replicas (id, encryption_key_id, alive_until) VALUES (@id, @encryption_key_id, now() + @alive_for::interval)
ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until;

-- name: DeleteReplica :exec
DELETE FROM replicas WHERE id = $1;

-- name: DeleteReplicas :exec
DELETE FROM replicas;

-- name: CountReplicasWithOtherKeys :one
SELECT count(*) FROM replicas WHERE encryption_key_id <> $1 AND alive_until > now();
