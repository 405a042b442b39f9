-- name: SetToolServer :exec
WITH superseded AS (DELETE FROM tool_authorizations a WHERE a.organization_id = $1 AND a.name = $2)
INSERT INTO tool_servers (organization_id, name, url, auth, header, through_runner, runner, sealed_credential, catalog, tool_count, checked_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now())
ON CONFLICT (organization_id, name) DO UPDATE
SET url = excluded.url, auth = excluded.auth, header = excluded.header, through_runner = excluded.through_runner, runner = excluded.runner,
    sealed_credential = excluded.sealed_credential, revision = excluded.revision, refreshing_until = NULL, lapse = '',
    catalog = excluded.catalog, tool_count = excluded.tool_count, checked_at = excluded.checked_at;

-- name: ReserveToolServer :exec
-- One that works stays as it is until its successor does.
INSERT INTO tool_servers (organization_id, name, url, auth, header, through_runner, runner, sealed_credential, lapse)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (organization_id, name) DO UPDATE
SET url = excluded.url, through_runner = excluded.through_runner, runner = excluded.runner,
    sealed_credential = excluded.sealed_credential, revision = excluded.revision
WHERE tool_servers.lapse <> '';

-- name: SetToolCatalog :exec
UPDATE tool_servers SET catalog = $4, tool_count = $5, checked_at = now() WHERE organization_id = $1 AND name = $2 AND url = $3;

-- name: GetToolServer :one
SELECT * FROM tool_servers WHERE organization_id = $1 AND name = lower(@name);

-- name: ListToolServers :many
SELECT name, url, auth, header, through_runner, runner, lapse, tool_count, checked_at FROM tool_servers WHERE organization_id = $1 ORDER BY name;

-- name: DeleteToolServer :execrows
DELETE FROM tool_servers WHERE organization_id = $1 AND name = lower(@name);

-- name: BeginToolRefresh :execrows
UPDATE tool_servers SET refreshing_until = now() + @term::interval
WHERE organization_id = @organization_id AND revision = @revision AND coalesce(refreshing_until < now(), true);

-- name: EndToolRefresh :exec
UPDATE tool_servers SET sealed_credential = $3, lapse = $4, revision = gen_random_uuid(), refreshing_until = NULL
WHERE organization_id = $1 AND revision = $2;

-- name: BeginToolAuthorization :exec
INSERT INTO tool_authorizations (organization_id, name, person_id, state_digest, sealed_request, expires_at)
VALUES (@organization_id, @name, @person_id, @state_digest, @sealed_request, now() + @term::interval)
ON CONFLICT (organization_id, name) DO UPDATE
SET person_id = excluded.person_id, state_digest = excluded.state_digest, sealed_request = excluded.sealed_request, expires_at = excluded.expires_at;

-- name: GetToolAuthorizationOrganization :one
SELECT o.name FROM tool_authorizations a JOIN organizations o ON o.id = a.organization_id WHERE a.state_digest = $1 AND a.expires_at > now();

-- name: TakeToolAuthorization :one
DELETE FROM tool_authorizations WHERE organization_id = $1 AND person_id = $2 AND state_digest = $3 AND expires_at > now()
RETURNING name, sealed_request;
