-- +goose Up

CREATE TABLE tool_servers (
    organization_id   uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name              text NOT NULL,
    url               text NOT NULL,
    auth              integer NOT NULL, -- devboxes.v1.ToolAuth
    header            text NOT NULL,
    through_runner    boolean NOT NULL,
    runner            text NOT NULL,
    sealed_credential bytea NOT NULL,
    -- It changes with the credential, so that nothing which was learnt of an older one is written.
    revision          uuid NOT NULL DEFAULT gen_random_uuid(),
    -- One replica has the refresh token until then, since a second use may end the whole grant.
    refreshing_until  timestamptz,
    -- Why it must be authorized, or empty.
    lapse             text NOT NULL DEFAULT '',
    catalog           bytea, -- devboxes.v1.ToolServer, with only tools and left_out
    tool_count        integer NOT NULL DEFAULT 0,
    checked_at        timestamptz,
    PRIMARY KEY (organization_id, name)
);
CREATE TRIGGER bounded AFTER INSERT ON tool_servers FOR EACH ROW EXECUTE FUNCTION limit_rows(100, 'tool servers');

-- An OAuth authorization that waits for its browser.
CREATE TABLE tool_authorizations (
    organization_id uuid NOT NULL,
    name            text NOT NULL,
    person_id       uuid NOT NULL,
    state_digest    bytea NOT NULL UNIQUE,
    sealed_request  bytea NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (organization_id, name),
    FOREIGN KEY (organization_id, name) REFERENCES tool_servers ON DELETE CASCADE,
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE
);

CREATE TABLE run_results (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    run_number      integer NOT NULL,
    payload         bytea NOT NULL, -- devboxes.v1.Run, with only answer and results
    PRIMARY KEY (organization_id, session_id, run_number),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);
