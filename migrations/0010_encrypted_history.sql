-- What people wrote moves into one encrypted column of each table. SQL has no key, so this gathers it there in the
-- clear and lists the tables that have rows. `sayso_storage/upgrade.py` encrypts those before anything else reads them.

CREATE TABLE plain_history (
    name       text PRIMARY KEY,  -- of a table
    done_until text NOT NULL      -- the rows up to this id are encrypted
);
INSERT INTO plain_history
          SELECT 'requests', '' WHERE EXISTS (SELECT FROM requests)
UNION ALL SELECT 'audit_events', (min(id) - 1)::text FROM audit_events HAVING min(id) IS NOT NULL
UNION ALL SELECT 'decisions', (min(id) - 1)::text FROM decisions HAVING min(id) IS NOT NULL
UNION ALL SELECT 'marks', (min(id) - 1)::text FROM marks HAVING min(id) IS NOT NULL;

ALTER TABLE requests
    ALTER detail TYPE bytea USING convert_to(detail, 'UTF8'),
    ALTER workflow TYPE bytea USING NULL,  -- keyed, over the requester and the workflow
    -- These three repeat what statistics need of the record.
    ADD created_at timestamptz NOT NULL DEFAULT '-infinity',
    ADD reason     text,
    ADD automatic  text;  -- 'policy' or 'learned', if no person decided
ALTER TABLE requests RENAME workflow TO workflow_hash;
ALTER TABLE requests ALTER created_at DROP DEFAULT, ALTER detail SET STORAGE EXTERNAL;

-- The one fact of an event that the metrics count.
ALTER TABLE audit_events ADD card_abandoned boolean NOT NULL DEFAULT false;
UPDATE audit_events SET card_abandoned = true
WHERE kind IN ('undelivered', 'escalated', 'expired') AND content LIKE '%"trouble":"abandoned"%';

-- A row that has only one of salt and content was tampered with. It keeps some, so that verification still says so.
ALTER TABLE audit_events ALTER content TYPE bytea
    USING coalesce(uuid_send(salt) || convert_to(content, 'UTF8'), uuid_send(salt), '-' || convert_to(content, 'UTF8'));
ALTER TABLE audit_events DROP salt, ALTER content SET STORAGE EXTERNAL;
CREATE INDEX audit_events_of_abandoned_cards ON audit_events (at) WHERE card_abandoned;

ALTER TABLE decisions ALTER comment TYPE bytea
    USING convert_to(json_build_object('workflow', workflow, 'comment', comment)::text, 'UTF8');
ALTER TABLE decisions RENAME comment TO content;
ALTER TABLE decisions DROP workflow, ALTER content SET NOT NULL, ALTER content SET STORAGE EXTERNAL;

SET LOCAL extra_float_digits = 3;  -- an amount stays exact, whatever the server's setting
ALTER TABLE marks ALTER name TYPE bytea USING convert_to(
    json_build_object('name', name, 'workspace', workspace, 'amount', amount, 'workflow', workflow)::text, 'UTF8');
ALTER TABLE marks RENAME name TO content;
ALTER TABLE marks DROP workspace, DROP amount, DROP workflow, ALTER content SET STORAGE EXTERNAL;
