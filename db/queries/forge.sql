-- name: SetForge :exec
INSERT INTO forges (organization_id, url, kind, username, sealed_token) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (organization_id, url) DO UPDATE
SET kind = excluded.kind, username = excluded.username, sealed_token = excluded.sealed_token;

-- name: ListForges :many
SELECT * FROM forges WHERE organization_id = $1 ORDER BY url;

-- name: DeleteForge :execrows
DELETE FROM forges WHERE organization_id = $1 AND url = $2;
