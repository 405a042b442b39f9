-- name: CreateSchedule :execrows
INSERT INTO schedules (organization_id, project_id, name, cron, time_zone, task, title, blueprint, due_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING;

-- name: ListSchedules :many
-- Given a name it returns that one, with its task.
SELECT c.name, p.name AS project, c.cron, c.time_zone, c.title, c.blueprint, c.due_at, c.fired_at, c.outcome, c.reason, c.created_at,
       (CASE WHEN @name::text = '' THEN '' ELSE c.task END)::text AS task, coalesce(s.key, '')::text AS last_session
FROM schedules c JOIN projects p ON p.id = c.project_id
LEFT JOIN sessions s ON s.organization_id = c.organization_id AND s.key = c.last_session
WHERE c.organization_id = @organization_id AND @name::text IN ('', c.name) AND coalesce(c.project_id = ANY(@among::uuid[]), true)
ORDER BY c.name;

-- name: LockSchedule :one
SELECT sqlc.embed(c), now()::timestamptz AS now FROM schedules c WHERE organization_id = $1 AND name = $2 FOR UPDATE;

-- name: LockDueSchedule :one
SELECT sqlc.embed(c), now()::timestamptz AS now FROM schedules c WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: UpdateSchedule :exec
UPDATE schedules SET cron = $3, time_zone = $4, task = $5, title = $6, blueprint = $7, due_at = $8 WHERE organization_id = $1 AND id = $2;

-- name: DeleteSchedule :exec
DELETE FROM schedules WHERE organization_id = $1 AND id = $2;

-- name: IsSessionBusy :one
SELECT EXISTS (
    SELECT FROM sessions s JOIN runs r ON (r.organization_id, r.session_id) = (s.organization_id, s.id)
    WHERE s.organization_id = $1 AND s.key = $2 AND r.finished_at IS NULL);

-- name: FireSchedule :exec
UPDATE schedules SET due_at = $3, starts = $4, outcome = $5, reason = $6, fired_at = now() WHERE organization_id = $1 AND id = $2;

-- name: GetStartingSchedule :one
SELECT sqlc.embed(c), p.name AS project FROM schedules c JOIN projects p ON p.id = c.project_id
WHERE c.organization_id = $1 AND c.id = $2 AND c.starts = $3 AND c.outcome = 'starting';

-- name: SettleSchedule :exec
-- Two may try one start at once. If either has made a Session, that is what came of it.
UPDATE schedules SET outcome = $4, reason = $5, last_session = $6
WHERE organization_id = $1 AND id = $2 AND starts = $3 AND outcome IN ('starting', 'failed');
