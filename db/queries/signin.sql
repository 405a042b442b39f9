-- name: AuthenticateSignIn :many
-- A row for each Organization that the name may mean, or one with none.
WITH used AS (
    UPDATE sign_ins SET last_used_at = now()
    WHERE id = (SELECT u.id FROM sign_ins u WHERE u.id = @id AND coalesce(u.last_used_at < now() - interval '1 minute', true) FOR NO KEY UPDATE SKIP LOCKED)
)
SELECT s.person_id, s.expires_at, p.name, p.local, coalesce(nullif(m.email, ''), p.email)::text AS email,
       m.role, o.id AS organization_id, o.name AS organization, coalesce(sso.required, false)::boolean AS needs_pass, pass.expires_at AS pass_expires_at
FROM sign_ins s
JOIN people p ON p.id = s.person_id
LEFT JOIN members m ON m.person_id = p.id AND (s.only_in IS NULL OR m.organization_id = s.only_in)
    AND (@organization::text = '' OR m.organization_id = (SELECT n.id FROM organizations n WHERE n.name = lower(@organization)))
LEFT JOIN organizations o ON o.id = m.organization_id
LEFT JOIN sso_providers sso ON sso.organization_id = o.id
LEFT JOIN sso_passes pass ON pass.sign_in_id = s.id AND pass.organization_id = o.id AND pass.expires_at > now()
WHERE s.id = @id AND s.expires_at > now() AND EXISTS (SELECT FROM signing_keys k WHERE k.id = @signing_key)
LIMIT 2;

-- name: CreateSignIn :one
-- It ends the oldest that are past the limit. An Organization's word cannot end any but its own.
WITH ended AS (
    DELETE FROM sign_ins WHERE id IN (
        SELECT o.id FROM sign_ins o WHERE o.person_id = @person_id AND o.only_in IS NOT DISTINCT FROM sqlc.narg(only_in)::uuid
        ORDER BY o.created_at DESC OFFSET @keep::integer)
)
INSERT INTO sign_ins (person_id, only_in, method, device, name, address, expires_at)
VALUES (@person_id, sqlc.narg(only_in), @method, @device, @name, @address, @expires_at) RETURNING id;

-- name: GetSignIn :one
SELECT s.id, s.person_id, s.only_in, s.method, s.device, s.expires_at, p.name, p.email,
       coalesce(nullif(m.email, ''), p.email)::text AS known_as, coalesce(o.name, '')::text AS only_in_name
FROM sign_ins s
JOIN people p ON p.id = s.person_id
LEFT JOIN members m ON m.person_id = p.id AND m.organization_id = s.only_in
LEFT JOIN organizations o ON o.id = s.only_in
WHERE s.id = $1 AND s.expires_at > now();

-- name: ListSignIns :many
SELECT sqlc.embed(s), coalesce(o.name, '')::text AS only_in_name
FROM sign_ins s LEFT JOIN organizations o ON o.id = s.only_in
WHERE s.person_id = @person_id AND s.expires_at > now() AND (sqlc.narg(only_in)::uuid IS NULL OR s.only_in = sqlc.narg(only_in))
ORDER BY s.created_at DESC;

-- name: DeleteSignIn :execrows
DELETE FROM sign_ins WHERE id = @id AND person_id = @person_id AND (sqlc.narg(only_in)::uuid IS NULL OR only_in = sqlc.narg(only_in));

-- name: SweepSignIns :exec
WITH links AS (DELETE FROM sign_in_links WHERE expires_at < now()),
     mails AS (DELETE FROM mailings WHERE expires_at < now()),
     devices AS (DELETE FROM device_requests WHERE expires_at < now()),
     invited AS (DELETE FROM invitations WHERE expires_at < now())
DELETE FROM sign_ins WHERE expires_at < now();

-- name: GetIdentity :one
SELECT p.id, p.email FROM identities i JOIN people p ON p.id = i.person_id WHERE i.issuer = $1 AND i.subject = $2;

-- name: SetIdentity :exec
INSERT INTO identities (issuer, subject, person_id) VALUES ($1, $2, $3) ON CONFLICT (issuer, subject) DO UPDATE SET person_id = excluded.person_id;

-- name: CreateSignInLink :exec
INSERT INTO sign_in_links (digest, email, person_id, only_in, expires_at) VALUES ($1, $2, $3, $4, $5);

-- name: GetSignInLink :one
SELECT coalesce(nullif(l.email, ''), p.name)::text FROM sign_in_links l LEFT JOIN people p ON p.id = l.person_id
WHERE l.digest = $1 AND l.expires_at > now();

-- name: SpendSignInLink :one
DELETE FROM sign_in_links WHERE digest = $1 AND expires_at > now() RETURNING *;

-- name: LockMailbox :exec
SELECT pg_advisory_xact_lock(hashtextextended('mailbox ' || @email::text, 0));

-- name: CountMailing :execrows
INSERT INTO mailings (email, kind, expires_at)
SELECT @email::text, @kind::text, @expires_at::timestamptz
WHERE (SELECT count(*) FROM mailings m WHERE m.email = @email AND m.kind = @kind AND m.expires_at > now()) < @most::bigint;

-- name: CreateDeviceRequest :exec
INSERT INTO device_requests (digest, user_code, name, address, expires_at) VALUES ($1, $2, $3, $4, $5);

-- name: GetDeviceRequest :one
SELECT * FROM device_requests WHERE user_code = $1 AND answered_by IS NULL AND expires_at > now();

-- name: AnswerDeviceRequest :execrows
UPDATE device_requests SET answered_by = $2, approved = $3 WHERE user_code = $1 AND answered_by IS NULL AND expires_at > now();

-- name: LockDeviceRequest :one
SELECT * FROM device_requests WHERE digest = $1 FOR UPDATE;

-- name: DeleteDeviceRequest :exec
DELETE FROM device_requests WHERE digest = $1;
