-- name: SetRunResults :exec
INSERT INTO run_results (organization_id, session_id, run_number, payload) VALUES ($1, $2, $3, $4);

-- name: ListRunResults :many
SELECT run_number, payload FROM run_results WHERE organization_id = $1 AND session_id = $2 ORDER BY run_number DESC LIMIT 20;
