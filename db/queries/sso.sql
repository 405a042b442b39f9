-- name: GetSsoProvider :one
SELECT s.* FROM sso_providers s JOIN organizations o ON o.id = s.organization_id WHERE o.name = lower(@organization);

-- name: SetSsoProvider :exec
INSERT INTO sso_providers (organization_id, issuer, endpoints, client_id, sealed_secret, required) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (organization_id) DO UPDATE SET endpoints = excluded.endpoints, sealed_secret = excluded.sealed_secret, required = excluded.required;

-- name: DeleteSsoProvider :execrows
WITH ended AS (DELETE FROM sign_ins WHERE only_in = @organization_id::uuid AND method = 'sso')
DELETE FROM sso_providers WHERE organization_id = @organization_id;

-- name: GetSsoIdentity :one
SELECT person_id FROM sso_identities WHERE organization_id = $1 AND subject = $2;

-- name: IsLocalPerson :one
SELECT local FROM people WHERE id = $1;

-- name: HasSsoIdentity :one
SELECT EXISTS (SELECT FROM sso_identities WHERE organization_id = $1 AND person_id = $2);

-- name: AddSsoIdentity :execrows
INSERT INTO sso_identities (organization_id, subject, person_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: GrantPass :exec
INSERT INTO sso_passes (organization_id, person_id, sign_in_id, expires_at)
SELECT @organization_id, s.person_id, s.id, @expires_at FROM sign_ins s WHERE s.id = @sign_in_id
ON CONFLICT (sign_in_id, organization_id) DO UPDATE SET expires_at = excluded.expires_at;

-- name: GrantOwnerPasses :exec
INSERT INTO sso_passes (organization_id, person_id, sign_in_id, expires_at)
SELECT m.organization_id, m.person_id, s.id, @expires_at
FROM sign_ins s
JOIN members m ON m.person_id = s.person_id AND m.role = 'owner'
JOIN sso_providers sso ON sso.organization_id = m.organization_id AND sso.required
WHERE s.id = @sign_in_id;

-- name: CopyPasses :exec
INSERT INTO sso_passes (organization_id, person_id, sign_in_id, expires_at)
SELECT p.organization_id, p.person_id, @to_id, p.expires_at FROM sso_passes p WHERE p.sign_in_id = @from_id;
