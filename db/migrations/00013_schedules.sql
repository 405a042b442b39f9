-- +goose Up

CREATE TYPE firing_outcome AS ENUM ('none', 'starting', 'started', 'skipped', 'failed');

CREATE TABLE schedules (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL,
    project_id      uuid NOT NULL,
    name            text NOT NULL,
    cron            text NOT NULL,
    time_zone       text NOT NULL,
    task            text NOT NULL,
    title           text NOT NULL,
    blueprint       text NOT NULL,
    -- NULL while it is paused.
    due_at          timestamptz,
    -- Counts the tries at starting a Session. Each has a dedupe key of its own.
    starts          bigint NOT NULL DEFAULT 0,
    fired_at        timestamptz,
    outcome         firing_outcome NOT NULL DEFAULT 'none',
    reason          text NOT NULL DEFAULT '',
    -- A key and not a reference, as the Session may be erased. Keys are never used twice.
    last_session    text NOT NULL DEFAULT '',
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (organization_id, name),
    FOREIGN KEY (organization_id, project_id) REFERENCES projects (organization_id, id) ON DELETE CASCADE
);
CREATE INDEX schedules_due ON schedules (due_at);
CREATE TRIGGER bounded AFTER INSERT ON schedules FOR EACH ROW EXECUTE FUNCTION limit_rows(1000, 'schedules');
