-- name: AddBlueprint :one
INSERT INTO blueprints (organization_id, name, version, description, source, builtin)
VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: GetBlueprint :one
-- Version 0 is the latest.
SELECT * FROM blueprints
WHERE organization_id = $1 AND name = lower(@name) AND @version::integer IN (0, version)
ORDER BY version DESC LIMIT 1;

-- name: ListBlueprints :many
SELECT DISTINCT ON (name) name, version, description, builtin, created_at, (CASE WHEN builtin THEN source ELSE '' END)::text AS builtin_source
FROM blueprints WHERE organization_id = $1 ORDER BY name, version DESC;
