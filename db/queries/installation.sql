-- name: GetSharedApp :one
SELECT * FROM shared_app;

-- name: DeleteSharedApp :exec
DELETE FROM shared_app;

-- name: CreateSharedApp :exec
INSERT INTO shared_app (id, url, slug, client_id, sealed_key, sealed_client_secret, sealed_webhook_secret) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: CreateAppSetup :exec
WITH ended AS (
    DELETE FROM app_setups s WHERE s.expires_at <= now() OR s.organization_id IS NOT DISTINCT FROM $3 AND s.person_id IS NOT DISTINCT FROM $4
)
INSERT INTO app_setups (digest, kind, organization_id, person_id, url, account, verifier) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: GetAppSetup :one
SELECT s.*, coalesce(o.name, '')::text AS organization
FROM app_setups s LEFT JOIN organizations o ON o.id = s.organization_id
WHERE s.digest = $1 AND s.expires_at > now();

-- name: EndAppSetup :execrows
DELETE FROM app_setups WHERE digest = $1;

-- name: ClearInstallation :exec
-- The account may have been renamed, or the App installed on it anew.
DELETE FROM installations WHERE organization_id = @organization_id AND (id = @id OR account = lower(@account));

-- name: BindInstallation :one
INSERT INTO installations (id, app_id, organization_id, forge_url, account, proved_by)
VALUES (@id, @app_id, @organization_id, @forge_url, lower(@account), @proved_by) ON CONFLICT DO NOTHING RETURNING *;

-- name: ListInstallations :many
SELECT * FROM installations WHERE organization_id = $1 ORDER BY account;

-- name: GetInstallation :one
SELECT * FROM installations WHERE id = $1;

-- name: UnbindInstallation :execrows
DELETE FROM installations WHERE organization_id = @organization_id AND account = lower(@account);

-- name: DropInstallation :execrows
DELETE FROM installations WHERE id = $1;
