-- name: AddFirstSigningKey :exec
INSERT INTO signing_keys (id, sealed_secret) VALUES (1, $1) ON CONFLICT DO NOTHING;

-- name: ListSigningKeys :many
SELECT * FROM signing_keys ORDER BY id;

-- name: CreateOrganization :one
INSERT INTO organizations (name) VALUES (lower(@name)) ON CONFLICT DO NOTHING RETURNING id;

-- name: LockOrganization :exec
SELECT FROM organizations WHERE id = $1 FOR NO KEY UPDATE;

-- name: CreateOwner :exec
WITH person AS (INSERT INTO people (name, local) VALUES (@name, @local) RETURNING id)
INSERT INTO members (organization_id, person_id, role) SELECT @organization_id, id, 'owner' FROM person;

-- name: CreateOwnerToken :one
INSERT INTO tokens (organization_id, person_id)
SELECT m.organization_id, m.person_id
FROM members m JOIN organizations o ON o.id = m.organization_id
WHERE o.name = lower(@organization) AND m.role = 'owner'
ORDER BY m.created_at LIMIT 1
RETURNING id;

-- name: AuthenticatePerson :one
SELECT t.organization_id, o.name AS organization, t.person_id, p.name, p.local, m.role
FROM tokens t
JOIN members m USING (organization_id, person_id)
JOIN people p ON p.id = t.person_id
JOIN organizations o ON o.id = t.organization_id
WHERE t.id = $1;

-- name: AuthenticateRunner :one
SELECT organization_id, name FROM runners WHERE id = $1 AND deleted_at IS NULL;

-- name: Audit :exec
INSERT INTO audit_entries (organization_id, person_id, token_id, operation, allowed, target, address)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: Notify :exec
SELECT pg_notify('devboxes', @topic);
