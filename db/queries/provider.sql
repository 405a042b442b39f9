-- name: SetProvider :one
INSERT INTO providers (organization_id, name, api, url, context_window, sealed_key) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (organization_id, name) DO UPDATE
SET api = excluded.api, url = excluded.url, context_window = excluded.context_window, sealed_key = excluded.sealed_key
RETURNING *;

-- name: ListProviders :many
SELECT * FROM providers WHERE organization_id = $1 ORDER BY name;

-- name: DeleteProvider :execrows
DELETE FROM providers WHERE organization_id = $1 AND name = lower(@name);

-- name: SetPrice :one
INSERT INTO prices (organization_id, provider, model, input_micros, output_micros, cache_read_micros, cache_write_micros)
SELECT p.organization_id, p.name, @model, @input_micros, @output_micros, @cache_read_micros, @cache_write_micros
FROM providers p WHERE p.organization_id = @organization_id AND p.name = @provider
ON CONFLICT (organization_id, provider, model) DO UPDATE
SET input_micros = excluded.input_micros, output_micros = excluded.output_micros,
    cache_read_micros = excluded.cache_read_micros, cache_write_micros = excluded.cache_write_micros
RETURNING *;

-- name: GetPrice :one
SELECT * FROM prices WHERE organization_id = $1 AND provider = $2 AND model = $3;

-- name: ListPrices :many
SELECT * FROM prices WHERE organization_id = $1 ORDER BY provider, model;

-- name: DeletePrice :execrows
DELETE FROM prices WHERE organization_id = $1 AND provider = $2 AND model = $3;
