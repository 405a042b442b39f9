-- +goose Up

-- A secret with a host stays outside the sandbox, and is added to requests on their way there.
ALTER TABLE secrets
    ADD COLUMN host   text NOT NULL DEFAULT '',
    ADD COLUMN writes boolean NOT NULL DEFAULT false;

-- What a Run's sandboxes reached, and what they were refused.
CREATE TABLE host_visits (
    organization_id uuid NOT NULL,
    session_id      uuid NOT NULL,
    run_number      integer NOT NULL,
    host            text NOT NULL,
    port            integer NOT NULL,
    refusal         text NOT NULL,
    allowable       boolean NOT NULL,
    PRIMARY KEY (organization_id, session_id, run_number, host, port, refusal),
    FOREIGN KEY (organization_id, session_id, run_number) REFERENCES runs (organization_id, session_id, number) ON DELETE CASCADE
);
