-- name: Watch :exec
-- It makes a look due now or, if one is under way, as soon as that ends.
INSERT INTO watches (organization_id, session_id)
SELECT p.organization_id, p.session_id FROM pull_requests p WHERE p.organization_id = $1 AND p.session_id = $2 LIMIT 1
ON CONFLICT (organization_id, session_id) DO UPDATE SET due_at = least(watches.due_at, now()), active_at = now();

-- name: TakeDueWatches :many
-- Until Watch is called for it again, a taken watch has due_at = busy_until.
UPDATE watches w SET due_at = now() + @lease::interval, busy_until = now() + @lease::interval
FROM (
    SELECT organization_id, session_id FROM watches WHERE due_at <= now() AND busy_until <= now()
    ORDER BY due_at LIMIT 100 FOR UPDATE SKIP LOCKED
) due
WHERE (w.organization_id, w.session_id) = (due.organization_id, due.session_id)
RETURNING w.organization_id, w.session_id;

-- name: GetWatch :one
SELECT hold, problem, (now() - active_at)::interval AS quiet FROM watches WHERE organization_id = $1 AND session_id = $2;

-- name: CountWatchedPullRequests :one
SELECT count(*) AS open, count(*) FILTER (WHERE w.active_at > now() - @recently::interval) AS active
FROM watches w JOIN pull_requests p USING (organization_id, session_id) WHERE w.organization_id = @organization_id AND p.state = 'open';

-- name: ReleaseWatch :exec
UPDATE watches
SET due_at = CASE WHEN due_at < busy_until THEN due_at ELSE now() + @wait::interval END, busy_until = now() + @rest::interval,
    active_at = CASE WHEN @active::boolean THEN now() ELSE active_at END, hold = @hold, problem = @problem
WHERE organization_id = @organization_id AND session_id = @session_id;

-- name: EndWatch :exec
DELETE FROM watches w WHERE w.organization_id = $1 AND w.session_id = $2 AND w.due_at >= w.busy_until
  AND NOT EXISTS (SELECT FROM pull_requests p WHERE p.organization_id = $1 AND p.session_id = $2 AND p.state = 'open')
  AND NOT EXISTS (SELECT FROM posts o WHERE o.organization_id = $1 AND o.session_id = $2 AND o.content IS NOT NULL);

-- name: SetStanding :one
-- It returns how long the pull request has stood so.
UPDATE pull_requests
SET standing = @standing, standing_since = CASE WHEN standing = @standing THEN standing_since ELSE now() END,
    had_checks = had_checks OR @has_checks::boolean
WHERE organization_id = @organization_id AND session_id = @session_id AND repository = @repository
RETURNING (now() - standing_since)::interval;

-- name: RepositoryHasChecks :one
SELECT EXISTS (
    SELECT FROM pull_requests p JOIN session_repositories r
      ON (r.organization_id, r.session_id, r.name) = (p.organization_id, p.session_id, p.repository)
    WHERE p.organization_id = $1 AND r.url = $2 AND p.had_checks AND (p.state = 'open' OR p.ended_at > now() - interval '30 days')
);

-- name: SetApprovedCommit :exec
UPDATE publications SET approved_commit = $4 WHERE organization_id = $1 AND session_id = $2 AND repository = $3;

-- name: ListComments :many
SELECT * FROM comments WHERE organization_id = $1 AND session_id = $2;

-- name: ListRunComments :many
SELECT sqlc.embed(c), r.state, s.key FROM comments c
JOIN runs r ON (r.organization_id, r.session_id, r.number) = (c.organization_id, c.session_id, c.run_number)
JOIN sessions s ON s.id = c.session_id
WHERE c.organization_id = $1 AND c.session_id = $2 AND c.run_number = $3 ORDER BY length(c.id), c.id;

-- name: AddComment :exec
INSERT INTO comments (organization_id, session_id, repository, forge_id, author, fate, id, run_number, url, thread, path, line)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: AddPost :execrows
INSERT INTO posts (organization_id, session_id, repository, key, kind, run_number, content) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT DO NOTHING;

-- name: CountPosts :one
SELECT count(*) FROM posts WHERE organization_id = $1 AND session_id = $2 AND repository = $3 AND run_number = $4 AND kind = $5;

-- name: ListUnsentPosts :many
SELECT * FROM posts WHERE organization_id = $1 AND session_id = $2 AND content IS NOT NULL ORDER BY position LIMIT $3;

-- name: SettlePost :execrows
UPDATE posts SET content = NULL WHERE organization_id = $1 AND session_id = $2 AND repository = $3 AND key = $4 AND content IS NOT NULL;

-- name: ListRepairs :many
SELECT * FROM repairs WHERE organization_id = $1 AND session_id = $2;

-- name: AddRepair :exec
INSERT INTO repairs (organization_id, session_id, repository, commit, cause, run_number) VALUES ($1, $2, $3, $4, $5, $6);

-- name: ListForgeKinds :many
SELECT url, kind FROM forges WHERE organization_id = $1 ORDER BY url;

-- name: SetForgeAccount :exec
INSERT INTO forge_accounts (organization_id, person_id, forge_url, name) VALUES ($1, $2, $3, $4)
ON CONFLICT (organization_id, person_id, forge_url) DO UPDATE SET name = excluded.name;

-- name: GetForgeAccount :one
SELECT name FROM forge_accounts WHERE organization_id = $1 AND person_id = $2 AND forge_url = $3;

-- name: GetRequesterAccount :one
SELECT a.name FROM forge_accounts a
WHERE a.organization_id = $1 AND a.forge_url = $3
  AND a.person_id = (SELECT m.person_id FROM messages m WHERE m.organization_id = $1 AND m.session_id = $2 ORDER BY m.id LIMIT 1);

-- name: CreateWebhook :one
INSERT INTO webhooks (id, organization_id, forge_url, sealed_secret) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING *;

-- name: ListWebhooks :many
SELECT * FROM webhooks WHERE organization_id = $1 ORDER BY forge_url;

-- name: DeleteWebhook :one
DELETE FROM webhooks WHERE organization_id = $1 AND forge_url = $2 RETURNING *;

-- name: GetWebhook :one
SELECT sqlc.embed(w), f.kind FROM webhooks w JOIN forges f ON (f.organization_id, f.url) = (w.organization_id, w.forge_url) WHERE w.id = $1;

-- name: TouchWebhook :execrows
UPDATE webhooks SET last_delivery_at = now() WHERE organization_id = $1 AND id = $2;

-- name: AddWebhookDelivery :execrows
INSERT INTO webhook_deliveries (organization_id, webhook_id, id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: PruneWebhookDeliveries :exec
DELETE FROM webhook_deliveries WHERE created_at < now() - interval '7 days';

-- name: FindPullRequests :many
-- Those that a webhook may be about, in any repository.
SELECT p.session_id, r.url FROM pull_requests p
JOIN publications b USING (organization_id, session_id, repository)
JOIN session_repositories r ON (r.organization_id, r.session_id, r.name) = (p.organization_id, p.session_id, p.repository)
JOIN sessions s ON s.id = p.session_id
WHERE p.organization_id = @organization_id AND p.state <> 'merged'
  AND (p.number = @number OR s.branch = @branch OR @commit::text <> '' AND @commit::text IN (p.commit, b.commit))
ORDER BY p.session_id;
