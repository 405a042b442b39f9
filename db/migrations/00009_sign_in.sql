-- +goose Up

-- A person's credential in a browser or in the CLI. It serves in each of their Organizations.
CREATE TABLE sign_ins (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    person_id    uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    name         text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz
);
COMMENT ON TABLE sign_ins IS 'Of no Organization: they are a person''s.';
CREATE INDEX sign_ins_person ON sign_ins (person_id);
CREATE TRIGGER narrowed AFTER DELETE ON sign_ins FOR EACH ROW EXECUTE FUNCTION wake_person();
