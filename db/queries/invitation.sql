-- name: SetInvitation :exec
INSERT INTO invitations (organization_id, email, role, inviter_id, digest, sealed_secret, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (organization_id, email) DO UPDATE
SET role = excluded.role, inviter_id = excluded.inviter_id, digest = excluded.digest, sealed_secret = excluded.sealed_secret, expires_at = excluded.expires_at;

-- name: ListInvitations :many
SELECT * FROM open_invitations WHERE organization_id = $1 ORDER BY email;

-- name: ListInvitationsTo :many
SELECT * FROM open_invitations WHERE email = $1 ORDER BY expires_at DESC LIMIT 100;

-- name: GetInvitation :one
SELECT * FROM open_invitations WHERE organization = lower(@organization) AND email = @email;

-- name: GetInvitationByDigest :one
SELECT * FROM open_invitations WHERE digest = $1;

-- name: SpendInvitation :execrows
DELETE FROM invitations i WHERE i.digest = @digest AND EXISTS (SELECT FROM open_invitations o WHERE o.digest = @digest);

-- name: DeleteInvitation :execrows
DELETE FROM invitations WHERE organization_id = $1 AND email = $2;
