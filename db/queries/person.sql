-- name: EnsurePerson :one
INSERT INTO people (name, email, local) VALUES ($1, $2, false)
ON CONFLICT (email) WHERE email <> '' DO UPDATE SET email = excluded.email RETURNING id;

-- name: CreateVouchedPerson :one
INSERT INTO people (name, local) VALUES ($1, false) RETURNING id;

-- name: IsExpected :one
-- Whether the holder of an address belongs to an Organization, or is invited to one.
SELECT (EXISTS (SELECT FROM people p JOIN members m ON m.person_id = p.id WHERE p.email = @email AND p.email <> '')
     OR EXISTS (SELECT FROM open_invitations i WHERE i.email = @email))::boolean;

-- name: GetFirstOwner :one
-- Their origin is the Organization that they have belonged to longest.
SELECT p.id, p.email, p.local,
       (SELECT f.name FROM members e JOIN organizations f ON f.id = e.organization_id WHERE e.person_id = p.id ORDER BY e.created_at LIMIT 1)::text AS origin
FROM members m JOIN organizations o ON o.id = m.organization_id JOIN people p ON p.id = m.person_id
WHERE o.name = lower(@organization) AND m.role = 'owner' AND NOT p.service ORDER BY m.created_at LIMIT 1;

-- name: GivePersonEmail :execrows
UPDATE people p SET email = @email WHERE p.id = @id AND p.email = '' AND NOT EXISTS (SELECT FROM people o WHERE o.email = @email);

-- name: GetMemberKnownAs :one
SELECT m.organization_id, m.person_id FROM members m JOIN organizations o ON o.id = m.organization_id JOIN people p ON p.id = m.person_id
WHERE o.name = lower(@organization) AND coalesce(nullif(m.email, ''), p.email) = @email::text AND NOT p.service LIMIT 1;

-- name: BelongsTo :one
SELECT EXISTS (SELECT FROM members WHERE organization_id = $1 AND person_id = $2);

-- name: JoinOrganization :exec
INSERT INTO members (organization_id, person_id, role, email) VALUES ($1, $2, $3, $4);

-- name: ListMemberships :many
SELECT o.name, m.role, (coalesce(sso.required, false) AND pass.sign_in_id IS NULL)::boolean AS needs_sso
FROM sign_ins s
JOIN members m ON m.person_id = s.person_id AND (s.only_in IS NULL OR m.organization_id = s.only_in)
JOIN organizations o ON o.id = m.organization_id
LEFT JOIN sso_providers sso ON sso.organization_id = o.id
LEFT JOIN sso_passes pass ON pass.sign_in_id = s.id AND pass.organization_id = o.id AND pass.expires_at > now()
WHERE s.id = $1 ORDER BY o.name;

-- name: RenamePerson :execrows
-- One Organization's word is enough only for a person whom no other knows.
UPDATE people p SET name = @name
WHERE p.id = @id AND (sqlc.narg(only_in)::uuid IS NULL
    OR p.email = '' AND NOT EXISTS (SELECT FROM members m WHERE m.person_id = p.id AND m.organization_id <> sqlc.narg(only_in)));

-- name: LockFounder :exec
SELECT FROM people WHERE id = $1 FOR NO KEY UPDATE;

-- name: GetFounder :one
SELECT (SELECT count(*) FROM organizations o WHERE o.founder_id = @id::uuid) AS founded,
       EXISTS (SELECT FROM members m WHERE m.person_id = @id AND m.role = 'owner') AS owns;

-- name: SetFounder :exec
UPDATE organizations SET founder_id = $2 WHERE id = $1;
