-- name: CreateToken :one
INSERT INTO tokens (organization_id, person_id, name, operations, project_ids, parent_id, depth, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING *;

-- name: CountLiveTokens :one
SELECT count(*) FROM tokens WHERE organization_id = $1 AND person_id = $2 AND coalesce(expires_at > now(), true);
