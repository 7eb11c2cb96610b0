-- What people wrote moves into one encrypted column a table. SQL has no key, so this gathers it there still plain, and
-- lists the tables that have rows. `sayso_storage/upgrade.py` encrypts those before anything else reads them.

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

DROP FUNCTION commit_changes;
DROP TYPE decision_write, mark_write;
CREATE TYPE decision_write AS (
    at timestamptz, request_id text, reviewer text, requester text, tool text, verb text, content bytea,
    seconds double precision, high_risk boolean
);
CREATE TYPE mark_write AS (
    key bytea, kind text, at timestamptz, reviewer text, content bytea, family text, tool text, requester text,
    request_id text, until timestamptz, signature bytea
);
ALTER TYPE event_write ALTER ATTRIBUTE content TYPE bytea, ADD ATTRIBUTE card_abandoned boolean;
ALTER TYPE request_write RENAME ATTRIBUTE workflow TO workflow_hash;
ALTER TYPE request_write
    ALTER ATTRIBUTE workflow_hash TYPE bytea, ALTER ATTRIBUTE detail TYPE bytea,
    ADD ATTRIBUTE created_at timestamptz, ADD ATTRIBUTE reason text, ADD ATTRIBUTE automatic text;

-- The only way in which a request is written: many transitions, one round trip, one commit. Events and jobs land only
-- with their write. `results` has a word for each write, in order. `ahead` moves the clock for tests and drills.
CREATE FUNCTION commit_changes(
    writes request_write[], events event_write[], jobs job_write[], ahead interval,
    OUT landed text[], OUT results text[], OUT database_time timestamptz
)
LANGUAGE plpgsql
-- A plan made while the tables were small must not scan them once they are large.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    moment timestamptz;
    in_force bytea;
BEGIN
    -- These locks order all writes to one requester's requests. Whoever opens an epoch takes every one of them.
    PERFORM FROM requester_loads
    WHERE requester = ANY (ARRAY(SELECT DISTINCT w.requester FROM unnest(writes) w))
    ORDER BY requester FOR UPDATE;

    -- Both are read after the locks, so that a write which had to wait slips past neither a deadline nor a new epoch.
    database_time := clock_timestamp();
    moment := database_time + ahead;
    SELECT fingerprint INTO in_force FROM epochs ORDER BY number DESC LIMIT 1;

    WITH judged AS (
        SELECT w.*, CASE
            WHEN w.epoch IS NOT NULL AND w.epoch IS DISTINCT FROM in_force THEN 'outdated'
            WHEN w.version > 1 THEN (
                SELECT CASE WHEN r.version <> w.version - 1 THEN 'rival'
                            WHEN coalesce(r.due_at <= moment, false) <> w.on_timer THEN 'deadline'
                            ELSE 'landed' END
                FROM requests r WHERE r.id = w.id)
            WHEN w.idempotency_hash IS NOT NULL AND (
                (SELECT true FROM requests r WHERE r.idempotency_hash = w.idempotency_hash) OR
                (SELECT true FROM rejoined_keys k WHERE k.idempotency_hash = w.idempotency_hash)) THEN 'duplicate'
            WHEN w.rejoin_hash IS NOT NULL AND w.status = 'pending'
                AND request_to_rejoin(w.rejoin_hash, 'infinity') IS NOT NULL THEN 'duplicate'
            WHEN w.opens = 0 THEN 'landed'
            ELSE 'counted' END AS verdict
        FROM unnest(writes) WITH ORDINALITY w OFFSET 0  -- works out each verdict once
    ), counted AS (
        SELECT j.*, CASE
            WHEN j.verdict <> 'counted' THEN j.verdict
            WHEN j.verdict IS NULL THEN 'rival'  -- the row has gone, with a rewind
            WHEN (SELECT open FROM requester_loads load WHERE load.requester = j.requester)
                 + count(*) FILTER (WHERE j.verdict = 'counted') OVER (PARTITION BY j.requester ORDER BY j.ordinality)
                 <= j.max_open THEN 'landed'
            ELSE 'over_limit' END AS result
        FROM judged j
    ), created AS (
        INSERT INTO requests (id, requester, version, status, route, stage, workflow_hash, action_hash,
                              idempotency_hash, rejoin_hash, due_at, changed_at, detail, sealed, created_at, reason,
                              automatic)
        SELECT w.id, w.requester, w.version, w.status, w.route, w.stage, w.workflow_hash, w.action_hash,
               w.idempotency_hash, w.rejoin_hash, w.due_at, moment, w.detail, w.sealed, w.created_at, w.reason,
               w.automatic
        FROM counted w WHERE w.version = 1 AND w.result = 'landed'
        ON CONFLICT DO NOTHING
        RETURNING id
    ), changed AS (
        UPDATE requests r
        SET version = w.version, status = w.status, route = w.route, stage = w.stage, action_hash = w.action_hash,
            due_at = w.due_at, changed_at = moment, detail = w.detail, sealed = coalesce(w.sealed, r.sealed),
            reason = w.reason, automatic = w.automatic
        FROM counted w
        -- The version once more, since erasure and recovery write rows without the requester's lock.
        WHERE w.version > 1 AND w.result = 'landed' AND r.id = w.id AND r.version = w.version - 1
        RETURNING r.id
    ), written AS (
        SELECT ARRAY(SELECT id FROM created UNION ALL SELECT id FROM changed) AS ids
    )
    SELECT ids, ARRAY(SELECT CASE WHEN w.result = 'landed' AND w.id <> ALL (ids) THEN 'rival' ELSE w.result END
                      FROM counted w ORDER BY w.ordinality)
    INTO landed, results FROM written;

    WITH audited AS (
        INSERT INTO audit_events (at, kind, request_id, content, card_abandoned)
        SELECT moment, e.kind, e.request_id, e.content, e.card_abandoned FROM unnest(events) e
        WHERE e.request_id = ANY (landed)
    ), queued AS (
        INSERT INTO outbox (kind, lane, flow, payload)
        SELECT j.kind, j.lane, j.flow, j.payload FROM unnest(jobs) j WHERE j.request_id = ANY (landed)
    )
    UPDATE requester_loads load SET open = load.open + total.opens, commits = load.commits + 1
    FROM (SELECT w.requester, sum(w.opens) AS opens FROM unnest(writes) w
          WHERE w.id = ANY (landed) GROUP BY w.requester) total
    WHERE load.requester = total.requester;
END
$$;
