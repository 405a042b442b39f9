-- +goose Up

CREATE TABLE shared_app (
    id                    bigint PRIMARY KEY,
    url                   text NOT NULL,
    slug                  text NOT NULL,
    client_id             text NOT NULL,
    sealed_key            bytea NOT NULL,
    sealed_client_secret  bytea NOT NULL,
    sealed_webhook_secret bytea NOT NULL
);
COMMENT ON TABLE shared_app IS 'Of no Organization: the operator''s GitHub App, which all of them may install.';
CREATE UNIQUE INDEX shared_app_one ON shared_app ((true));

-- A Runner that relayed the shared App's calls could make tokens for every tenant.
ALTER TABLE forges
    ADD COLUMN shared_app boolean NOT NULL DEFAULT false,
    ADD CHECK (NOT (shared_app AND through_runner));

CREATE TABLE installations (
    id              bigint PRIMARY KEY, -- GitHub's
    app_id          bigint NOT NULL REFERENCES shared_app ON DELETE CASCADE,
    organization_id uuid NOT NULL,
    forge_url       text NOT NULL,
    account         text NOT NULL,
    proved_by       text NOT NULL,
    UNIQUE (organization_id, account),
    FOREIGN KEY (organization_id, forge_url) REFERENCES forges ON DELETE CASCADE
);
CREATE TRIGGER bounded AFTER INSERT ON installations FOR EACH ROW EXECUTE FUNCTION limit_rows(1000, 'installations');

CREATE TYPE app_setup_kind AS ENUM ('own', 'shared', 'binding');

CREATE TABLE app_setups (
    digest          bytea PRIMARY KEY, -- of its state
    kind            app_setup_kind NOT NULL,
    organization_id uuid,
    person_id       uuid,
    url             text NOT NULL,
    -- Who is to own a new App, or whose installation is to be bound.
    account         text NOT NULL,
    -- The id of an own App's webhook, whose address GitHub is told before it exists.
    webhook_id      uuid NOT NULL DEFAULT gen_random_uuid(),
    verifier        text NOT NULL, -- PKCE's
    expires_at      timestamptz NOT NULL DEFAULT now() + interval '1 hour',
    CHECK ((kind = 'shared') = (person_id IS NULL)),
    FOREIGN KEY (organization_id, person_id) REFERENCES members MATCH FULL ON DELETE CASCADE
);
COMMENT ON TABLE app_setups IS 'Of no Organization: a browser''s trip to GitHub, which the operator makes too.';
