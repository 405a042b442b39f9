-- Whoever changes an Organization's members locks its row first.

-- name: ListMembers :many
SELECT * FROM roster
WHERE organization_id = @organization_id AND strpos(lower(name || ' ' || email), lower(@query)) > 0
  AND (sqlc.narg(role)::member_role IS NULL OR role = sqlc.narg(role)) AND (sqlc.narg(service)::boolean IS NULL OR service = sqlc.narg(service))
  AND (lower(name), id) > (lower(@after_name), @after_id::uuid)
ORDER BY lower(name), id LIMIT @most;

-- name: FindMembers :many
-- People choose their own names, so a name counts only where nobody has that id or address.
SELECT * FROM roster r
WHERE r.organization_id = @organization_id AND (lower(@who) IN (r.id::text, nullif(r.email, '')) OR lower(r.name) = lower(@who) AND position('@' IN @who) = 0 AND NOT EXISTS (
    SELECT FROM members m WHERE m.organization_id = @organization_id AND m.person_id::text = lower(@who)))
LIMIT 5;

-- name: GetMember :one
SELECT * FROM roster WHERE organization_id = $1 AND id = $2;

-- name: GetServiceAccountNamed :one
SELECT * FROM roster WHERE organization_id = $1 AND service AND name = lower(@name);

-- name: AddServiceAccount :one
WITH account AS (INSERT INTO people (name, local, service) VALUES (lower(@name), false, true) RETURNING id)
INSERT INTO members (organization_id, person_id, role) SELECT @organization_id, id, @role FROM account RETURNING person_id;

-- name: SetRole :exec
UPDATE members SET role = $3 WHERE organization_id = $1 AND person_id = $2;

-- name: RemoveMember :exec
DELETE FROM members WHERE organization_id = $1 AND person_id = $2;

-- name: HasOwner :one
SELECT EXISTS (SELECT FROM members WHERE organization_id = $1 AND role = 'owner');
