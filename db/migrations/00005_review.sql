-- +goose Up

ALTER TABLE pull_requests
    -- When the forge says that it was merged or closed.
    ADD COLUMN ended_at       timestamptz,
    -- Its head, as last seen.
    ADD COLUMN commit         text NOT NULL DEFAULT '',
    -- A digest of its head, checks and conflicts. Nothing acts on those until they have stood a while.
    ADD COLUMN standing       bytea NOT NULL DEFAULT '',
    ADD COLUMN standing_since timestamptz NOT NULL DEFAULT now(),
    ADD COLUMN had_checks     boolean NOT NULL DEFAULT false;
UPDATE pull_requests p SET ended_at = coalesce(s.ended_at, now())
FROM sessions s WHERE (s.organization_id, s.id) = (p.organization_id, p.session_id) AND p.state <> 'open';
CREATE INDEX pull_requests_unmerged ON pull_requests (organization_id, state) WHERE state <> 'merged';

ALTER TABLE publications
    -- The commit that the description, and the three columns after this one, are about.
    ADD COLUMN proposed_commit text NOT NULL DEFAULT '',
    ADD COLUMN tested          boolean NOT NULL DEFAULT false,
    ADD COLUMN waived          boolean NOT NULL DEFAULT false,
    ADD COLUMN knowledge       boolean NOT NULL DEFAULT false,
    -- Empty unless the latest Review approved.
    ADD COLUMN approved_commit text NOT NULL DEFAULT '';

-- A Session whose pull requests are looked at from time to time.
CREATE TABLE watches (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    due_at          timestamptz NOT NULL DEFAULT now(),
    -- No look starts before this: one is under way, or the forge asked for a rest.
    busy_until      timestamptz NOT NULL DEFAULT now(),
    active_at       timestamptz NOT NULL DEFAULT now(),
    -- What the log last said holds a merge, and keeps the forge from being read.
    hold            text NOT NULL DEFAULT '',
    problem         text NOT NULL DEFAULT '',
    PRIMARY KEY (organization_id, session_id),
    FOREIGN KEY (organization_id, session_id) REFERENCES sessions (organization_id, id) ON DELETE CASCADE
);
CREATE INDEX watches_due ON watches (due_at);
INSERT INTO watches (organization_id, session_id) SELECT DISTINCT organization_id, session_id FROM pull_requests WHERE state = 'open';

-- A comment is judged once, when it is first read. It is idle if it asks for nothing, and dropped
-- if no Run could take it.
CREATE TYPE comment_fate AS ENUM ('idle', 'untrusted', 'taken', 'dropped');

-- Their text is not kept here.
CREATE TABLE comments (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    repository      text NOT NULL,
    forge_id        text NOT NULL,
    author          text NOT NULL, -- as a trust list would name them
    fate            comment_fate NOT NULL,
    -- Of one that was taken: its id, such as C7, its Run, and where its answer goes.
    id              text NOT NULL,
    run_number      integer NOT NULL,
    url             text NOT NULL,
    thread          text NOT NULL,
    path            text NOT NULL,
    line            integer NOT NULL,
    PRIMARY KEY (organization_id, session_id, repository, forge_id),
    FOREIGN KEY (organization_id, session_id, repository) REFERENCES pull_requests ON DELETE CASCADE
);

CREATE TYPE post_kind AS ENUM ('review', 'answer', 'comment', 'note');

-- What is to be said on a pull request. A row outlives its sending, so that nothing is said twice.
CREATE TABLE posts (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    repository      text NOT NULL,
    key             text NOT NULL,
    position        bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    kind            post_kind NOT NULL,
    run_number      integer NOT NULL,
    content         jsonb, -- NULL once it is sent or given up
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, session_id, repository, key),
    FOREIGN KEY (organization_id, session_id, repository) REFERENCES pull_requests ON DELETE CASCADE
);

CREATE TYPE repair_cause AS ENUM ('checks', 'conflict');

-- A Run that a commit's failed checks, or its conflict with the base, started.
CREATE TABLE repairs (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    repository      text NOT NULL,
    commit          text NOT NULL,
    cause           repair_cause NOT NULL,
    run_number      integer NOT NULL,
    PRIMARY KEY (organization_id, session_id, repository, commit, cause),
    FOREIGN KEY (organization_id, session_id, repository) REFERENCES pull_requests ON DELETE CASCADE
);

-- Who a member says that they are on a forge.
CREATE TABLE forge_accounts (
    organization_id uuid NOT NULL,
    person_id       uuid NOT NULL,
    forge_url       text NOT NULL,
    name            text NOT NULL,
    PRIMARY KEY (organization_id, person_id, forge_url),
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE,
    FOREIGN KEY (organization_id, forge_url) REFERENCES forges ON DELETE CASCADE
);

CREATE TABLE webhooks (
    id               uuid PRIMARY KEY,
    organization_id  uuid NOT NULL,
    forge_url        text NOT NULL,
    sealed_secret    bytea NOT NULL,
    last_delivery_at timestamptz,
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, forge_url),
    FOREIGN KEY (organization_id, forge_url) REFERENCES forges ON DELETE CASCADE
);

CREATE TABLE webhook_deliveries (
    organization_id uuid NOT NULL,
    webhook_id      uuid NOT NULL,
    id              text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization_id, webhook_id, id),
    FOREIGN KEY (organization_id, webhook_id) REFERENCES webhooks (organization_id, id) ON DELETE CASCADE
);
