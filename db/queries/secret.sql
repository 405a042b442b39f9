-- name: SetSecret :one
INSERT INTO secrets (organization_id, project_id, name, sealed_value, host, writes, pull_user) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (organization_id, name, coalesce(project_id, organization_id))
DO UPDATE SET sealed_value = excluded.sealed_value, host = excluded.host, writes = excluded.writes, pull_user = excluded.pull_user, updated_at = now()
RETURNING updated_at;

-- name: ListSecrets :many
SELECT s.name, coalesce(p.name, '')::text AS project, s.host, s.writes, s.pull_user, s.updated_at
FROM secrets s LEFT JOIN projects p ON p.id = s.project_id
WHERE s.organization_id = $1 ORDER BY 2, 1;

-- name: ListProjectSecrets :many
SELECT DISTINCT ON (name) * FROM secrets
WHERE organization_id = $1 AND (project_id IS NULL OR project_id = @project_id::uuid)
ORDER BY name, project_id NULLS LAST;

-- name: DeleteSecret :execrows
DELETE FROM secrets WHERE organization_id = $1 AND project_id IS NOT DISTINCT FROM $2 AND name = $3;
