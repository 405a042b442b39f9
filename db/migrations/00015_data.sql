-- +goose Up

-- An Organization with no row here keeps everything.
CREATE TABLE retentions (
    organization_id uuid PRIMARY KEY REFERENCES organizations ON DELETE CASCADE,
    days            integer NOT NULL CHECK (days > 0)
);

-- When retention deleted its log, checkpoint and attachments.
ALTER TABLE sessions ADD COLUMN expired_at timestamptz;
CREATE INDEX sessions_unexpired ON sessions (organization_id, created_at) WHERE expired_at IS NULL;

-- The Sessions that have had no Run for so many days, and still have their work.
-- +goose StatementBegin
CREATE FUNCTION idle_sessions(organization uuid, days integer) RETURNS SETOF sessions LANGUAGE sql STABLE AS $$
    SELECT s.* FROM sessions s
    WHERE s.organization_id = organization AND s.expired_at IS NULL AND s.created_at < now() - make_interval(days => days)
      AND NOT EXISTS (
          SELECT FROM runs r WHERE r.organization_id = s.organization_id AND r.session_id = s.id
            AND coalesce(r.finished_at >= now() - make_interval(days => days), true))
$$;
-- +goose StatementEnd

-- An Organization that nobody can reach any more, and whose rows are still being deleted.
CREATE TABLE deletions (
    organization_id uuid PRIMARY KEY REFERENCES organizations ON DELETE CASCADE,
    created_at      timestamptz NOT NULL DEFAULT now()
);

-- Without these, deleting a person reads every Organization's rows.
CREATE INDEX messages_person ON messages (person_id) WHERE person_id IS NOT NULL;
CREATE INDEX decisions_person ON decisions (person_id) WHERE person_id IS NOT NULL;

CREATE TABLE encryption_keys (
    id    bytea PRIMARY KEY,
    -- It may have sealed values in the first format, which does not name its key.
    first boolean NOT NULL
);
COMMENT ON TABLE encryption_keys IS 'Of no Organization: the ids of the keys that may have sealed something.';

CREATE TABLE replicas (
    id                uuid PRIMARY KEY,
    encryption_key_id bytea NOT NULL,
    alive_until       timestamptz NOT NULL
);
COMMENT ON TABLE replicas IS 'Of no Organization: the key that each running replica seals with.';
