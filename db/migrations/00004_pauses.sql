-- +goose Up

-- What a paused Run waits for, and how often it has paused.
ALTER TABLE runs
    ADD COLUMN pause_id   text NOT NULL DEFAULT '',
    ADD COLUMN pause_kind integer NOT NULL DEFAULT 0, -- devboxes.v1.PauseKind
    ADD COLUMN pause_text text NOT NULL DEFAULT '',
    ADD COLUMN pauses     integer NOT NULL DEFAULT 0;

CREATE TABLE decisions (
    id              bigint GENERATED ALWAYS AS IDENTITY,
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    run_number      integer NOT NULL,
    pause_id        text NOT NULL,
    person_id       uuid REFERENCES people ON DELETE SET NULL,
    author          text NOT NULL,
    approved        boolean NOT NULL,
    waived          boolean NOT NULL,
    text            text NOT NULL,
    PRIMARY KEY (organization_id, session_id, id),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);

-- As in devboxes.runner.v1.Message. NULL means none.
ALTER TABLE messages
    ADD COLUMN comments   text[],
    ADD COLUMN merge_base text[];

CREATE TABLE attachments (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    run_number      integer NOT NULL,
    name            text NOT NULL,
    size            bigint NOT NULL,
    sealed_content  bytea NOT NULL,
    PRIMARY KEY (organization_id, session_id, name),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);
ALTER TABLE attachments ALTER sealed_content SET STORAGE EXTERNAL;

ALTER TABLE sessions ADD COLUMN dedupe_key text NOT NULL DEFAULT '';
CREATE UNIQUE INDEX sessions_dedupe_key ON sessions (project_id, dedupe_key) WHERE dedupe_key <> '';

-- The base branch came with the task, and not from the Project.
ALTER TABLE session_repositories ADD COLUMN own_base boolean NOT NULL DEFAULT false;
