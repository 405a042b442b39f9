-- +goose Up

CREATE INDEX sessions_created ON sessions (organization_id, created_at);

-- An Organization with no row here sends no traces.
CREATE TABLE trace_endpoints (
    organization_id uuid PRIMARY KEY REFERENCES organizations ON DELETE CASCADE,
    -- New whenever the settings are replaced, so that an export under way can tell.
    revision        uuid NOT NULL DEFAULT gen_random_uuid(),
    url             text NOT NULL,
    content         boolean NOT NULL,
    header_count    integer NOT NULL,
    sealed_headers  bytea NOT NULL,
    sent_at         timestamptz,
    failure         text NOT NULL DEFAULT '',
    failed_at       timestamptz
);

-- A Run's events all follow this one in its Session's log, so reading them skips earlier Runs.
ALTER TABLE runs ADD COLUMN after_event bigint NOT NULL DEFAULT 0;

-- +goose StatementBegin
CREATE FUNCTION mark_log() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.after_event := coalesce((SELECT last_event FROM sessions WHERE id = NEW.session_id), 0);
    RETURN NEW;
END $$;
-- +goose StatementEnd

CREATE TRIGGER marked BEFORE INSERT ON runs FOR EACH ROW EXECUTE FUNCTION mark_log();
