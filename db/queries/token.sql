-- name: CreateToken :one
INSERT INTO tokens (organization_id, person_id, name, operations, project_ids, parent_id, depth, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING *;

-- name: CountLiveTokens :one
SELECT count(*) FROM tokens WHERE organization_id = $1 AND person_id = $2 AND coalesce(expires_at > now(), true);

-- name: ListTokens :many
SELECT sqlc.embed(t), m.role, coalesce(nullif(m.email, ''), nullif(p.email, ''), p.name)::text AS member, coalesce(parent.name, '')::text AS parent,
       ARRAY(SELECT j.name FROM projects j WHERE j.organization_id = t.organization_id AND j.id = ANY(t.project_ids) ORDER BY j.name)::text[] AS projects
FROM tokens t
JOIN members m ON (m.organization_id, m.person_id) = (t.organization_id, t.person_id)
JOIN people p ON p.id = t.person_id
LEFT JOIN tokens parent ON parent.id = t.parent_id
WHERE t.organization_id = @organization_id AND (sqlc.narg(person_id)::uuid IS NULL OR t.person_id = sqlc.narg(person_id))
  AND (sqlc.narg(before)::timestamptz IS NULL OR (t.created_at, t.id) < (sqlc.narg(before), @before_id::uuid))
ORDER BY t.created_at DESC, t.id DESC LIMIT @most;

-- name: DeleteToken :execrows
DELETE FROM tokens WHERE organization_id = $1 AND person_id = $2 AND name = lower(@name);

-- name: DeleteExpiredToken :exec
DELETE FROM tokens WHERE organization_id = $1 AND person_id = $2 AND name = $3 AND expires_at <= now();

-- name: CollectTokens :exec
DELETE FROM tokens WHERE expires_at < now() - interval '30 days';
