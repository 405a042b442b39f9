-- name: ListAuditEntries :many
SELECT * FROM audit_entries
WHERE organization_id = @organization_id AND id < @before AND created_at >= @since
  AND (@actor::text = '' OR lower(actor) = lower(@actor)) AND (@operation::text = '' OR operation = lower(@operation)) AND (NOT @refused::boolean OR NOT allowed)
ORDER BY id DESC LIMIT @most;
