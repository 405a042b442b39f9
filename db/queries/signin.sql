-- name: AuthenticateSignIn :many
-- A row for each Organization that the name may mean, or one with none.
WITH used AS (
    UPDATE sign_ins SET last_used_at = now()
    WHERE id = (SELECT u.id FROM sign_ins u WHERE u.id = @id AND coalesce(u.last_used_at < now() - interval '1 minute', true) FOR NO KEY UPDATE SKIP LOCKED)
)
SELECT s.person_id, s.expires_at, p.name, p.local, coalesce(nullif(m.email, ''), p.email)::text AS email, m.role, o.id AS organization_id, o.name AS organization
FROM sign_ins s
JOIN people p ON p.id = s.person_id
LEFT JOIN members m ON m.person_id = p.id
    AND (@organization::text = '' OR m.organization_id = (SELECT n.id FROM organizations n WHERE n.name = lower(@organization)))
LEFT JOIN organizations o ON o.id = m.organization_id
WHERE s.id = @id AND s.expires_at > now() AND EXISTS (SELECT FROM signing_keys k WHERE k.id = @signing_key)
LIMIT 2;
