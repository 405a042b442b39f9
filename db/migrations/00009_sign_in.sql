-- A secret that is only ever compared is kept as its SHA-256, in a column named digest.

-- +goose Up

ALTER TABLE organizations ADD COLUMN founder_id uuid REFERENCES people ON DELETE SET NULL;
CREATE INDEX organizations_founder ON organizations (founder_id) WHERE founder_id IS NOT NULL;

CREATE TYPE sign_in_method AS ENUM ('mail', 'operator', 'github', 'oidc', 'sso', 'invitation');

-- A person's credential in a browser or in the CLI. It serves in each of their Organizations.
CREATE TABLE sign_ins (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    person_id    uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    -- Set where one Organization alone vouches for who holds it. It then serves in no other.
    only_in      uuid REFERENCES organizations ON DELETE CASCADE,
    -- A device has the method of the browser that let it in.
    method       sign_in_method NOT NULL DEFAULT 'operator',
    device       boolean NOT NULL DEFAULT false,
    name         text NOT NULL,
    address      inet,
    created_at   timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz
);
COMMENT ON TABLE sign_ins IS 'Of no Organization: they are a person''s.';
CREATE INDEX sign_ins_person ON sign_ins (person_id);
CREATE INDEX sign_ins_only_in ON sign_ins (only_in) WHERE only_in IS NOT NULL;
CREATE INDEX sign_ins_expiry ON sign_ins (expires_at);
CREATE TRIGGER narrowed AFTER DELETE ON sign_ins FOR EACH ROW EXECUTE FUNCTION wake_person();

-- +goose StatementBegin
CREATE FUNCTION end_vouched_sign_ins() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM sign_ins WHERE person_id = OLD.person_id AND only_in = OLD.organization_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER unvouched AFTER DELETE ON members FOR EACH ROW EXECUTE FUNCTION end_vouched_sign_ins();

-- An account at one of the operator's providers.
CREATE TABLE identities (
    issuer    text NOT NULL,
    subject   text NOT NULL,
    person_id uuid NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (issuer, subject)
);
COMMENT ON TABLE identities IS 'Of no Organization: they are a person''s.';
CREATE INDEX identities_person ON identities (person_id);

CREATE TABLE sign_in_links (
    digest     bytea PRIMARY KEY,
    email      text NOT NULL,
    -- The operator's link names its person. A mailed one only proves its address.
    person_id  uuid REFERENCES people ON DELETE CASCADE,
    only_in    uuid REFERENCES organizations ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
COMMENT ON TABLE sign_in_links IS 'Of no Organization: they come before a sign-in.';

-- A mail that still counts against its recipient's limit.
CREATE TABLE mailings (
    email      text NOT NULL,
    kind       text NOT NULL,
    expires_at timestamptz NOT NULL
);
COMMENT ON TABLE mailings IS 'Of no Organization: the limit is the recipient''s.';
CREATE INDEX mailings_email ON mailings (email, kind);

CREATE TABLE device_requests (
    digest      bytea PRIMARY KEY,
    user_code   text NOT NULL UNIQUE,
    name        text NOT NULL,
    address     inet,
    answered_by uuid REFERENCES sign_ins ON DELETE CASCADE,
    approved    boolean NOT NULL DEFAULT false,
    expires_at  timestamptz NOT NULL
);
COMMENT ON TABLE device_requests IS 'Of no Organization: they come before a sign-in.';
CREATE INDEX device_requests_answerer ON device_requests (answered_by) WHERE answered_by IS NOT NULL;

CREATE TABLE invitations (
    organization_id uuid NOT NULL,
    email           text NOT NULL,
    role            member_role NOT NULL,
    inviter_id      uuid NOT NULL,
    digest          bytea NOT NULL UNIQUE,
    -- For the job that mails it.
    sealed_secret   bytea NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (organization_id, email),
    FOREIGN KEY (organization_id, inviter_id) REFERENCES members ON DELETE CASCADE
);
CREATE INDEX invitations_email ON invitations (email);
CREATE TRIGGER bounded AFTER INSERT ON invitations FOR EACH ROW EXECUTE FUNCTION limit_rows(1000, 'invitations');

-- An invitation holds only while its inviter could make it again.
CREATE VIEW open_invitations AS
SELECT i.organization_id, o.name AS organization, i.email, i.role, i.digest, i.sealed_secret, i.expires_at,
       coalesce(nullif(m.email, ''), nullif(p.email, ''), p.name)::text AS inviter
FROM invitations i
JOIN organizations o ON o.id = i.organization_id
JOIN members m ON m.organization_id = i.organization_id AND m.person_id = i.inviter_id
JOIN people p ON p.id = i.inviter_id
WHERE i.expires_at > now() AND m.role >= 'admin' AND m.role >= i.role;

-- An Organization's own OIDC provider.
CREATE TABLE sso_providers (
    organization_id uuid PRIMARY KEY REFERENCES organizations ON DELETE CASCADE,
    issuer          text NOT NULL,
    -- What discovery gave when an owner set it. So no address is called that was not checked then.
    endpoints       jsonb NOT NULL,
    client_id       text NOT NULL,
    sealed_secret   bytea NOT NULL,
    required        boolean NOT NULL
);

CREATE TABLE sso_identities (
    organization_id uuid NOT NULL REFERENCES sso_providers ON DELETE CASCADE,
    subject         text NOT NULL,
    person_id       uuid NOT NULL,
    PRIMARY KEY (organization_id, subject),
    UNIQUE (organization_id, person_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE
);

-- A pass lets a sign-in into an Organization that requires its own provider.
CREATE TABLE sso_passes (
    organization_id uuid NOT NULL REFERENCES sso_providers ON DELETE CASCADE,
    person_id       uuid NOT NULL,
    sign_in_id      uuid NOT NULL REFERENCES sign_ins ON DELETE CASCADE,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (sign_in_id, organization_id),
    FOREIGN KEY (organization_id, person_id) REFERENCES members ON DELETE CASCADE
);
CREATE INDEX sso_passes_member ON sso_passes (organization_id, person_id);
