-- name: CreateFederation :one
INSERT INTO federations (
    organization_id, name, system, issuer, repository, repository_id, ref, environment, workflow, events,
    person_id, operations, project_ids, lifetime)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) ON CONFLICT DO NOTHING RETURNING *;

-- name: ListFederations :many
SELECT sqlc.embed(f), p.name AS service_account,
       ARRAY(SELECT coalesce(j.name, u.id::text) FROM unnest(f.project_ids) AS u (id)
             LEFT JOIN projects j ON (j.organization_id, j.id) = (f.organization_id, u.id) ORDER BY 1)::text[] AS projects
FROM federations f JOIN people p ON p.id = f.person_id
WHERE f.organization_id = $1 ORDER BY f.name;

-- name: DeleteFederation :execrows
DELETE FROM federations WHERE organization_id = @organization_id AND name = lower(@name);

-- name: FindFederations :many
SELECT sqlc.embed(f), p.name AS service_account
FROM federations f JOIN organizations o ON o.id = f.organization_id JOIN people p ON p.id = f.person_id
WHERE o.name = lower(@organization) AND f.issuer = @issuer AND f.repository_id = @repository_id
ORDER BY f.name;

-- name: UseFederation :execrows
UPDATE federations SET last_used_at = now() WHERE organization_id = $1 AND id = $2;

-- name: SpendIdentity :execrows
INSERT INTO spent_identities (organization_id, digest, expires_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: SetTokenFederation :exec
UPDATE tokens SET federation_id = @federation_id::uuid WHERE organization_id = @organization_id AND id = @id;

-- name: CollectExchanges :exec
-- The hour covers a replica's clock, and lets a job that overran read that its token expired.
WITH spent AS (DELETE FROM spent_identities s WHERE s.expires_at < now() - interval '1 hour')
DELETE FROM tokens t WHERE t.federation_id IS NOT NULL AND t.expires_at < now() - interval '1 hour';
