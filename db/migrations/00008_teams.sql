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
