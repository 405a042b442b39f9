-- +goose Up

ALTER TABLE people
    -- An address that they have proved to be theirs, in lower case.
    ADD COLUMN email   text NOT NULL DEFAULT '',
    -- A service account: it belongs to one Organization, and acts only through tokens.
    ADD COLUMN service boolean NOT NULL DEFAULT false;
CREATE UNIQUE INDEX people_email ON people (email) WHERE email <> '';

-- The address that the Organization knows them by, where that is not their own proved one.
ALTER TABLE members ADD COLUMN email text NOT NULL DEFAULT '';
CREATE INDEX members_person ON members (person_id);
CREATE TRIGGER bounded AFTER INSERT ON members FOR EACH ROW EXECUTE FUNCTION limit_rows(20000, 'members');

CREATE VIEW roster AS
SELECT m.organization_id, p.id, p.name, coalesce(nullif(m.email, ''), p.email)::text AS email, m.role, p.service, m.created_at
FROM members m JOIN people p ON p.id = m.person_id;

ALTER TABLE tokens
    ADD COLUMN name         text,
    -- NULL in the tokens that an operator prints, which stand for the person in everything.
    ADD COLUMN operations   text[],
    -- NULL means every Project. A deleted Project stays listed, so the token never widens.
    ADD COLUMN project_ids  uuid[],
    -- The token that made it, and that it cannot outlive.
    ADD COLUMN parent_id    uuid,
    ADD COLUMN depth        integer NOT NULL DEFAULT 0,
    ADD COLUMN expires_at   timestamptz,
    ADD COLUMN last_used_at timestamptz,
    ADD UNIQUE (organization_id, id),
    ADD FOREIGN KEY (organization_id, parent_id) REFERENCES tokens (organization_id, id) ON DELETE CASCADE;
UPDATE tokens SET name = 'owner-' || id;
ALTER TABLE tokens ALTER name SET NOT NULL, ADD UNIQUE (organization_id, person_id, name);
CREATE INDEX tokens_parent ON tokens (organization_id, parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tokens_expiry ON tokens (expires_at) WHERE expires_at IS NOT NULL;

-- It keeps names as they were, since it outlives what they named.
ALTER TABLE audit_entries
    ALTER person_id DROP NOT NULL,
    ALTER token_id DROP NOT NULL,
    ADD COLUMN actor   text NOT NULL DEFAULT '',
    ADD COLUMN token   text NOT NULL DEFAULT '',
    ADD COLUMN channel text NOT NULL DEFAULT 'api';
UPDATE audit_entries a SET actor = p.name, token = 'owner-' || a.token_id FROM people p WHERE p.id = a.person_id;

-- Whatever narrows a person's access wakes their open streams, which then check it again.
-- +goose StatementBegin
CREATE FUNCTION wake_person() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('devboxes', 'access ' || OLD.person_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER narrowed AFTER UPDATE OR DELETE ON members FOR EACH ROW EXECUTE FUNCTION wake_person();
CREATE TRIGGER narrowed AFTER DELETE ON tokens FOR EACH ROW EXECUTE FUNCTION wake_person();

CREATE INDEX audit_by_actor ON audit_entries (organization_id, lower(actor), id);
CREATE INDEX audit_by_operation ON audit_entries (organization_id, operation, id);
CREATE INDEX audit_refusals ON audit_entries (organization_id, id) WHERE NOT allowed;

-- A change that came with an Idempotency-Key, for a day.
CREATE TABLE keyed_calls (
    person_id       uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    organization_id uuid REFERENCES organizations ON DELETE CASCADE,
    key             text NOT NULL,
    operation       text NOT NULL,
    credential      uuid NOT NULL,
    -- A digest, sealed so that a short secret in the request cannot be guessed from it.
    sealed_request  bytea NOT NULL,
    done            boolean NOT NULL DEFAULT false,
    sealed_answer   bytea,
    created_at      timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE keyed_calls IS 'Of no Organization, where the operation is personal.';
CREATE UNIQUE INDEX keyed_calls_key ON keyed_calls (person_id, key, coalesce(organization_id, person_id));
CREATE INDEX keyed_calls_organization ON keyed_calls (organization_id);
CREATE INDEX keyed_calls_age ON keyed_calls (created_at);

-- Answers quote tasks, so none may outlast a deleted Session. The calls stay done.
-- +goose StatementBegin
CREATE FUNCTION forget_answers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE keyed_calls SET sealed_answer = NULL
    WHERE organization_id IN (SELECT organization_id FROM gone) AND operation ~ '^(session|schedule|workspace)\.' AND sealed_answer IS NOT NULL;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER forgotten AFTER DELETE ON sessions REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION forget_answers();

-- The state of a Session's first unfinished Run, else of its last. It is a copy, for an index.
ALTER TABLE sessions ADD COLUMN state run_state NOT NULL DEFAULT 'queued';

-- +goose StatementBegin
CREATE FUNCTION session_state(organization uuid, session uuid) RETURNS run_state LANGUAGE sql STABLE AS $$
    SELECT state FROM runs WHERE organization_id = organization AND session_id = session
    ORDER BY CASE WHEN finished_at IS NULL THEN number END NULLS LAST, number DESC LIMIT 1
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION copy_state() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    current run_state := session_state(NEW.organization_id, NEW.session_id);
BEGIN
    UPDATE sessions SET state = current WHERE id = NEW.session_id AND state <> current;
    RETURN NULL;
END $$;
-- +goose StatementEnd

UPDATE sessions SET state = coalesce(session_state(organization_id, id), state);
SET CONSTRAINTS ALL IMMEDIATE;
CREATE TRIGGER copied AFTER INSERT OR UPDATE OF state ON runs FOR EACH ROW EXECUTE FUNCTION copy_state();
CREATE INDEX sessions_by_state ON sessions (organization_id, state, position);
CREATE INDEX sessions_by_words ON sessions USING gin (to_tsvector('simple', translate(key || ' ' || title, '-/._', '    ')));
