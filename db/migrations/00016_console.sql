-- +goose Up

-- Output, turns and tool calls are most of a log, and an outline leaves them out. Older rows are
-- not marked, and are left out as they are read.
ALTER TABLE events ADD COLUMN detail boolean NOT NULL DEFAULT false;
CREATE INDEX events_outline ON events (session_id, sequence) WHERE NOT detail;

-- Who gave the task. It has no key to people, since it outlives them.
ALTER TABLE sessions ADD COLUMN author text NOT NULL DEFAULT '', ADD COLUMN author_id uuid;
UPDATE sessions s SET author = p.name, author_id = p.id FROM people p
WHERE p.id = (SELECT m.person_id FROM messages m WHERE (m.organization_id, m.session_id) = (s.organization_id, s.id) ORDER BY m.id LIMIT 1);
SET CONSTRAINTS ALL IMMEDIATE;
CREATE INDEX sessions_by_author ON sessions (organization_id, author_id, position);

-- It finishes the Runs that it holds, and is given no more.
ALTER TABLE runners ADD COLUMN draining boolean NOT NULL DEFAULT false;

-- What a list of Sessions or of Runners shows has changed.
-- +goose StatementBegin
CREATE FUNCTION wake_watchers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('devboxes', 'organization ' || NEW.organization_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER queued AFTER INSERT ON runs FOR EACH ROW EXECUTE FUNCTION wake_watchers();
CREATE TRIGGER moved AFTER UPDATE OF state, step ON runs FOR EACH ROW
    WHEN ((OLD.state, OLD.step) <> (NEW.state, NEW.step)) EXECUTE FUNCTION wake_watchers();
CREATE TRIGGER opened AFTER INSERT ON pull_requests FOR EACH ROW EXECUTE FUNCTION wake_watchers();
CREATE TRIGGER moved AFTER UPDATE OF state, draft ON pull_requests FOR EACH ROW
    WHEN ((OLD.state, OLD.draft) <> (NEW.state, NEW.draft)) EXECUTE FUNCTION wake_watchers();
CREATE TRIGGER added AFTER INSERT ON runners FOR EACH ROW EXECUTE FUNCTION wake_watchers();
CREATE TRIGGER moved AFTER UPDATE ON runners FOR EACH ROW
    WHEN ((coalesce(OLD.online_until > now(), false), OLD.problem, OLD.draining, OLD.deleted_at)
        IS DISTINCT FROM (coalesce(NEW.online_until > now(), false), NEW.problem, NEW.draining, NEW.deleted_at)) EXECUTE FUNCTION wake_watchers();
