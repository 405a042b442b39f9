-- +goose Up

-- With an app_id, sealed_token holds the GitHub App's private key.
ALTER TABLE forges
    ADD COLUMN app_id              bigint NOT NULL DEFAULT 0,
    ADD COLUMN app_slug            text NOT NULL DEFAULT '',
    ADD COLUMN through_runner      boolean NOT NULL DEFAULT false,
    ADD COLUMN runner              text NOT NULL DEFAULT '',
    ADD COLUMN author_name         text NOT NULL DEFAULT '',
    ADD COLUMN author_email        text NOT NULL DEFAULT '',
    ADD COLUMN signing_fingerprint text NOT NULL DEFAULT '',
    ADD COLUMN sealed_signing_key  bytea;

-- A request on its way to a forge through a Runner. A row lasts seconds and is worth nothing after
-- a crash, so it is kept out of the write-ahead log.
CREATE UNLOGGED TABLE forge_calls (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL,
    runner_id       uuid NOT NULL,
    sealed_call     bytea NOT NULL, -- devboxes.runner.v1.ForgeCall
    sent            boolean NOT NULL DEFAULT false,
    sealed_answer   bytea, -- devboxes.runner.v1.RelayAnswerRequest
    expires_at      timestamptz NOT NULL,
    FOREIGN KEY (organization_id, runner_id) REFERENCES runners (organization_id, id) ON DELETE CASCADE
);
CREATE INDEX forge_calls_runner ON forge_calls (organization_id, runner_id);
