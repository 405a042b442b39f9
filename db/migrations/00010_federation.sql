-- +goose Up

-- The CI jobs that may act as a service account. An empty condition is met by any job.
CREATE TABLE federations (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL,
    name            text NOT NULL,
    system          integer NOT NULL, -- devboxes.v1.CiSystem
    issuer          text NOT NULL,
    repository      text NOT NULL,
    repository_id   bigint NOT NULL CHECK (repository_id > 0),
    ref             text NOT NULL,
    environment     text NOT NULL,
    workflow        text NOT NULL,
    events          text[] NOT NULL,
    person_id       uuid NOT NULL,
    operations      text[] NOT NULL,
    -- NULL means every Project, as in tokens.
    project_ids     uuid[],
    lifetime        interval NOT NULL,
    last_used_at    timestamptz,
    UNIQUE (organization_id, id),
    UNIQUE (organization_id, name),
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE
);
CREATE TRIGGER bounded AFTER INSERT ON federations FOR EACH ROW EXECUTE FUNCTION limit_rows(1000, 'federations');

ALTER TABLE tokens
    ADD COLUMN federation_id uuid,
    ADD FOREIGN KEY (organization_id, federation_id) REFERENCES federations (organization_id, id) ON DELETE CASCADE;
CREATE INDEX tokens_federation ON tokens (organization_id, federation_id) WHERE federation_id IS NOT NULL;

-- Identity tokens that have been exchanged. Each names one Organization, so it is good in no other.
CREATE TABLE spent_identities (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    digest          bytea NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (organization_id, digest)
);
CREATE INDEX spent_identities_expiry ON spent_identities (expires_at);
