-- Every tenant row carries its Organization, and every foreign key between tenant rows includes
-- it, so no row can point into another Organization. Names are stored in lower case.
-- A key that does not cascade is deferred, so that deleting an Organization works in any order.

-- +goose Up

CREATE TABLE signing_keys (
    id            integer PRIMARY KEY,
    sealed_secret bytea NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE organizations (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name       text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE people (
    id    uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name  text NOT NULL,
    -- The control plane runs on this person's own machine, so they may name its paths and ports.
    local boolean NOT NULL
);

CREATE TYPE member_role AS ENUM ('viewer', 'member', 'admin', 'owner');

CREATE TABLE members (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    person_id       uuid NOT NULL REFERENCES people,
    role            member_role NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, person_id)
);

CREATE TABLE tokens (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL,
    person_id       uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE
);

-- It has no keys to people or tokens, since it outlives both.
CREATE TABLE audit_entries (
    id              bigint GENERATED ALWAYS AS IDENTITY,
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    person_id       uuid NOT NULL,
    token_id        uuid NOT NULL,
    operation       text NOT NULL,
    allowed         boolean NOT NULL,
    target          jsonb,
    address         inet,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, id)
);

CREATE TABLE providers (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    api             integer NOT NULL, -- devboxes.v1.ModelApi
    url             text NOT NULL,
    context_window  bigint NOT NULL,
    sealed_key      bytea NOT NULL,
    PRIMARY KEY (organization_id, name)
);

CREATE TABLE prices (
    organization_id    uuid NOT NULL,
    provider           text NOT NULL,
    model              text NOT NULL,
    input_micros       bigint NOT NULL,
    output_micros      bigint NOT NULL,
    cache_read_micros  bigint NOT NULL,
    cache_write_micros bigint NOT NULL,
    PRIMARY KEY (organization_id, provider, model),
    FOREIGN KEY (organization_id, provider) REFERENCES providers ON DELETE CASCADE
);

CREATE TABLE forges (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    url             text NOT NULL,
    kind            integer NOT NULL, -- devboxes.v1.ForgeKind
    username        text NOT NULL,
    sealed_token    bytea NOT NULL,
    PRIMARY KEY (organization_id, url)
);

CREATE TABLE runners (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    version         text NOT NULL DEFAULT '',
    sandbox         text NOT NULL DEFAULT '',
    slots           integer NOT NULL DEFAULT 0,
    allow_local     boolean NOT NULL DEFAULT false,
    problem         text NOT NULL DEFAULT '',
    -- The open Listen stream, so that a stale one cannot mark its successor offline.
    listener_id     uuid,
    address         inet,
    last_seen_at    timestamptz,
    online_until    timestamptz,
    created_at      timestamptz NOT NULL DEFAULT now(),
    deleted_at      timestamptz,
    UNIQUE (organization_id, id)
);
CREATE UNIQUE INDEX runners_name ON runners (organization_id, name) WHERE deleted_at IS NULL;

CREATE TABLE projects (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    settings        jsonb NOT NULL, -- devboxes.v1.Project
    last_session    integer NOT NULL DEFAULT 0,
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, name)
);

CREATE TABLE secrets (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id      uuid,
    name            text NOT NULL,
    sealed_value    bytea NOT NULL,
    updated_at      timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (organization_id, project_id) REFERENCES projects (organization_id, id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX secrets_name ON secrets (organization_id, name, coalesce(project_id, organization_id));

CREATE TABLE blueprints (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name            text NOT NULL,
    version         integer NOT NULL,
    description     text NOT NULL,
    source          text NOT NULL,
    builtin         boolean NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, name, version)
);

CREATE TABLE sessions (
    id                uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id   uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id        uuid NOT NULL,
    -- Time-ordered across Projects, for paging.
    position          bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    key               text NOT NULL,
    title             text NOT NULL,
    branch            text NOT NULL,
    blueprint         text NOT NULL,
    blueprint_version integer NOT NULL,
    last_event        bigint NOT NULL DEFAULT 0,
    created_at        timestamptz NOT NULL DEFAULT now(),
    ended_at          timestamptz,
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, key),
    FOREIGN KEY (organization_id, project_id) REFERENCES projects (organization_id, id) INITIALLY DEFERRED,
    FOREIGN KEY (organization_id, blueprint, blueprint_version) REFERENCES blueprints INITIALLY DEFERRED
);
CREATE INDEX sessions_newest ON sessions (organization_id, position);
CREATE INDEX sessions_newest_in_project ON sessions (project_id, position);

-- The Project's repositories as they were when the Session's work began.
CREATE TABLE session_repositories (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    name            text NOT NULL,
    url             text NOT NULL,
    base_branch     text NOT NULL,
    PRIMARY KEY (organization_id, session_id, name),
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE
);

CREATE TYPE run_state AS ENUM ('queued', 'running', 'paused', 'succeeded', 'failed', 'cancelled');

CREATE TABLE runs (
    id               uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id  uuid NOT NULL,
    session_id       uuid NOT NULL,
    number           integer NOT NULL,
    state            run_state NOT NULL DEFAULT 'queued',
    -- It uses a path or a loopback address, so only a Runner that allows those may take it.
    local            boolean NOT NULL,
    step             text NOT NULL DEFAULT '',
    reason           text NOT NULL DEFAULT '',
    cancel_requested boolean NOT NULL DEFAULT false,
    runner_id        uuid,
    attempt          integer NOT NULL DEFAULT 0,
    lost_leases      integer NOT NULL DEFAULT 0,
    claimed_at       timestamptz,
    lease_expires_at timestamptz,
    -- What the current attempt has written, so that a repeated call changes nothing.
    attempt_events      bigint NOT NULL DEFAULT 0,
    attempt_checkpoints bigint NOT NULL DEFAULT 0,
    log_bytes        bigint NOT NULL DEFAULT 0,
    -- Time on Runners in attempts that have ended.
    elapsed          interval NOT NULL DEFAULT '0',
    created_at       timestamptz NOT NULL DEFAULT now(),
    started_at       timestamptz,
    finished_at      timestamptz,
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, session_id, number),
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE,
    FOREIGN KEY (organization_id, runner_id) REFERENCES runners (organization_id, id) INITIALLY DEFERRED
);
CREATE UNIQUE INDEX runs_one_at_a_time ON runs (session_id) WHERE state IN ('running', 'paused');
CREATE INDEX runs_queue ON runs (organization_id, created_at) WHERE state = 'queued';
CREATE INDEX runs_held ON runs (runner_id) WHERE state = 'running';

CREATE TABLE messages (
    id              bigint GENERATED ALWAYS AS IDENTITY,
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    run_number      integer NOT NULL,
    person_id       uuid REFERENCES people ON DELETE SET NULL,
    text            text NOT NULL,
    PRIMARY KEY (organization_id, session_id, id),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);

CREATE TABLE events (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    sequence        bigint NOT NULL,
    payload         bytea NOT NULL, -- devboxes.v1.Event, less its sequence
    PRIMARY KEY (session_id, sequence),
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE
);

CREATE TABLE step_usages (
    organization_id    uuid NOT NULL,
    session_id         uuid NOT NULL,
    run_number         integer NOT NULL,
    step               text NOT NULL,
    model              text NOT NULL,
    turns              integer NOT NULL,
    input_tokens       bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    -- NULL as soon as one call has no price.
    cost_micros        bigint,
    created_at         timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (organization_id, session_id, run_number, step, model),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);

CREATE TABLE checkpoints (
    organization_id   uuid NOT NULL,
    session_id        uuid NOT NULL,
    sealed_checkpoint bytea NOT NULL, -- devboxes.runner.v1.Checkpoint
    sealed_diffs      bytea NOT NULL, -- devboxes.v1.GetDiffResponse
    PRIMARY KEY (organization_id, session_id),
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE
);
-- Encrypted bytes do not compress, so do not try.
ALTER TABLE checkpoints ALTER sealed_checkpoint SET STORAGE EXTERNAL, ALTER sealed_diffs SET STORAGE EXTERNAL;

CREATE TYPE pull_request_state AS ENUM ('open', 'merged', 'closed');

-- A repository's push, and the pull request that follows it.
CREATE TABLE publications (
    organization_id  uuid NOT NULL,
    session_id       uuid NOT NULL,
    repository       text NOT NULL,
    commit           text NOT NULL,
    expected_tip     text NOT NULL,
    -- What the pull request should say. Each change counts as a revision, which a job settles.
    proposed_by_run  integer NOT NULL DEFAULT 0,
    base_branch      text NOT NULL DEFAULT '',
    title            text NOT NULL DEFAULT '',
    body             text NOT NULL DEFAULT '',
    draft            boolean NOT NULL DEFAULT true,
    revision         integer NOT NULL DEFAULT 0,
    settled_revision integer NOT NULL DEFAULT 0,
    problem          text NOT NULL DEFAULT '',
    PRIMARY KEY (organization_id, session_id, repository),
    FOREIGN KEY (organization_id, session_id, repository) REFERENCES session_repositories ON DELETE CASCADE
);

CREATE TABLE pull_requests (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    repository      text NOT NULL,
    number          bigint NOT NULL,
    url             text NOT NULL,
    state           pull_request_state NOT NULL,
    draft           boolean NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, session_id, repository),
    FOREIGN KEY (organization_id, session_id, repository) REFERENCES session_repositories ON DELETE CASCADE
);

-- +goose StatementBegin
CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'rows of % never change', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd

CREATE TRIGGER immutable BEFORE UPDATE ON blueprints FOR EACH ROW EXECUTE FUNCTION refuse_update();
CREATE TRIGGER immutable BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION refuse_update();

-- limit_rows(most, noun, condition) bounds what an Organization keeps in a table that is listed
-- whole. Its message is shown to the caller.
-- +goose StatementBegin
CREATE FUNCTION limit_rows() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    held bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %I WHERE organization_id = $1 AND %s', TG_TABLE_NAME, coalesce(TG_ARGV[2], 'true'))
        INTO held USING NEW.organization_id;
    IF held > TG_ARGV[0]::bigint THEN
        RAISE 'an Organization can have at most % %', TG_ARGV[0], TG_ARGV[1] USING ERRCODE = 'DB001';
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER bounded AFTER INSERT ON providers FOR EACH ROW EXECUTE FUNCTION limit_rows(100, 'providers');
CREATE TRIGGER bounded AFTER INSERT ON prices FOR EACH ROW EXECUTE FUNCTION limit_rows(1000, 'prices');
CREATE TRIGGER bounded AFTER INSERT ON forges FOR EACH ROW EXECUTE FUNCTION limit_rows(100, 'forges');
CREATE TRIGGER bounded AFTER INSERT ON projects FOR EACH ROW EXECUTE FUNCTION limit_rows(2000, 'Projects');
CREATE TRIGGER bounded AFTER INSERT ON secrets FOR EACH ROW EXECUTE FUNCTION limit_rows(5000, 'secrets');
CREATE TRIGGER bounded AFTER INSERT ON blueprints FOR EACH ROW EXECUTE FUNCTION limit_rows(20000, 'Blueprint versions');
CREATE TRIGGER bounded AFTER INSERT ON runners FOR EACH ROW EXECUTE FUNCTION limit_rows(20000, 'Runners', 'deleted_at IS NULL');
