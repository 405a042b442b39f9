-- +goose Up

CREATE TABLE notifiers (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    -- As it is shown. The whole URL is sealed with the signing secrets.
    url             text NOT NULL,
    sealed_receiver bytea NOT NULL,
    -- NULL means all. A deleted Project stays listed, so the notifier never widens.
    project_ids     uuid[],
    types           text[],
    disabled        boolean NOT NULL DEFAULT false,
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, name)
);
CREATE TRIGGER bounded AFTER INSERT ON notifiers FOR EACH ROW EXECUTE FUNCTION limit_rows(20, 'notifiers');

-- Counts the changes that any notifier was told of.
ALTER TABLE sessions ADD COLUMN last_change integer NOT NULL DEFAULT 0;

CREATE TYPE delivery_state AS ENUM ('pending', 'delivered', 'failed');

-- The body is here and not in the job, so that it goes when its Session does.
CREATE TABLE deliveries (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL,
    notifier_id     uuid NOT NULL,
    session_id      uuid NOT NULL,
    type            text NOT NULL,
    body            text NOT NULL, -- devboxes.v1.Notification, as it is sent
    state           delivery_state NOT NULL DEFAULT 'pending',
    attempts        integer NOT NULL DEFAULT 0,
    problem         text NOT NULL DEFAULT '',
    created_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    FOREIGN KEY (organization_id, notifier_id) REFERENCES notifiers (organization_id, id) ON DELETE CASCADE,
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE
);
CREATE INDEX deliveries_newest ON deliveries (notifier_id, created_at);
CREATE INDEX deliveries_session ON deliveries (session_id);
CREATE INDEX deliveries_oldest ON deliveries (created_at);
