-- +goose Up

-- When the forge says that it was merged or closed.
ALTER TABLE pull_requests ADD COLUMN ended_at timestamptz;
UPDATE pull_requests p SET ended_at = coalesce(s.ended_at, now())
FROM sessions s WHERE (s.organization_id, s.id) = (p.organization_id, p.session_id) AND p.state <> 'open';
