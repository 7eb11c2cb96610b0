-- Halts, and a commit that refuses what they forbid.

-- The latest word on each requester, and on all of them as ''. A resume keeps the row, so that a replica which
-- remembers the halt can tell a resume from a database that has gone back in time.
CREATE TABLE halts (
    requester text COLLATE "C" PRIMARY KEY,
    number    bigint NOT NULL,  -- when it was halted or resumed, in microseconds; the higher one is the later word
    in_effect boolean NOT NULL,
    detail    bytea             -- encrypted, and kept only while in effect: who halted, and why
);
CREATE INDEX halts_in_effect ON halts (requester) WHERE in_effect;

-- A halt counts up its requesters' `halts`, and so strikes every request that was made under a lower count. That is one
-- small write however many are open, and no resume undoes it. `halts_closed` catches up once they have all been ended.
ALTER TABLE requester_loads ADD halts integer NOT NULL DEFAULT 0, ADD halts_closed integer NOT NULL DEFAULT 0;
ALTER TABLE requests ADD halts integer NOT NULL DEFAULT 0;

-- The only way in which a request is written: many transitions, one round trip, one commit. Events and jobs land only
-- with their write. `results` has a word for each write, in order. `ahead` moves the clock for tests and drills.
CREATE OR REPLACE FUNCTION commit_changes(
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
    halted text[];
    with_new_queues text[];
BEGIN
    -- These locks order all writes to one requester's requests. A new epoch and a halt wait for all of them.
    PERFORM FROM requester_loads
    WHERE requester = ANY (ARRAY(SELECT DISTINCT w.requester FROM unnest(writes) w))
    ORDER BY requester FOR UPDATE;

    -- These are read after the locks, so that a write which had to wait slips past no deadline, new epoch or halt.
    database_time := clock_timestamp();
    moment := database_time + ahead;
    SELECT (SELECT fingerprint FROM epochs ORDER BY number DESC LIMIT 1),
           ARRAY(SELECT requester FROM halts WHERE in_effect)
    INTO in_force, halted;

    WITH judged AS (
        SELECT w.*, load.halts, CASE
            WHEN w.epoch IS NOT NULL AND w.epoch IS DISTINCT FROM in_force THEN 'outdated'
            WHEN w.version > 1 THEN (
                SELECT CASE WHEN r.version <> w.version - 1 THEN 'rival'
                            -- What a halt has struck can only be ended: as halted or, if it was claimed, in any way.
                            WHEN r.halts < load.halts AND r.due_at IS NOT NULL AND (
                                w.due_at IS NOT NULL OR (r.status <> 'claimed' AND w.reason IS DISTINCT FROM 'halted'))
                                THEN 'halted'
                            WHEN r.halts < load.halts THEN 'landed'
                            WHEN coalesce(r.due_at <= moment, false) <> w.on_timer THEN 'deadline'
                            ELSE 'landed' END
                FROM requests r WHERE r.id = w.id)
            WHEN w.idempotency_hash IS NOT NULL AND (
                (SELECT true FROM requests r WHERE r.idempotency_hash = w.idempotency_hash) OR
                (SELECT true FROM rejoined_keys k WHERE k.idempotency_hash = w.idempotency_hash)) THEN 'duplicate'
            WHEN halted && ARRAY[w.requester, ''] AND w.reason IS DISTINCT FROM 'halted' THEN 'halted'
            WHEN w.rejoin_hash IS NOT NULL AND w.status = 'pending'
                AND request_to_rejoin(w.rejoin_hash, 'infinity') IS NOT NULL THEN 'duplicate'
            WHEN w.opens = 0 THEN 'landed'
            ELSE 'counted' END AS verdict
        FROM unnest(writes) WITH ORDINALITY w LEFT JOIN requester_loads load ON load.requester = w.requester
        OFFSET 0  -- works out each verdict once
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
                              automatic, tool, risky, halts)
        SELECT w.id, w.requester, w.version, w.status, w.route, w.stage, w.workflow_hash, w.action_hash,
               w.idempotency_hash, w.rejoin_hash, w.due_at, moment, w.detail, w.sealed, w.created_at, w.reason,
               w.automatic, w.tool, w.risky, coalesce(w.halts, 0)
        FROM counted w WHERE w.version = 1 AND w.result = 'landed'
        ON CONFLICT DO NOTHING
        RETURNING id
    ), changed AS (
        UPDATE requests r
        SET version = w.version, status = w.status, route = w.route, stage = w.stage, action_hash = w.action_hash,
            due_at = w.due_at, changed_at = moment, detail = w.detail, sealed = coalesce(w.sealed, r.sealed),
            reason = w.reason, automatic = w.automatic, tool = w.tool, risky = w.risky
        FROM counted w
        -- The version once more, since erasure and recovery write rows without the requester's lock.
        WHERE w.version > 1 AND w.result = 'landed' AND r.id = w.id AND r.version = w.version - 1
        RETURNING r.id
    ), written AS (
        SELECT ARRAY(SELECT id FROM created UNION ALL SELECT id FROM changed) AS ids
    ), moves AS (
        -- This statement still sees each row as it was.
        SELECT r.requester, r.route, r.stage, r.tool, r.risky, -1 AS step
        FROM changed, LATERAL (SELECT * FROM requests WHERE id = changed.id LIMIT 1) r WHERE r.status = 'pending'
        UNION ALL
        SELECT w.requester, w.route, w.stage, w.tool, w.risky, 1
        FROM counted w, written WHERE w.status = 'pending' AND w.id = ANY (written.ids)
    ), tallied AS (
        INSERT INTO queues AS q
        SELECT requester, route, stage, tool, risky, sum(step) FROM moves
        GROUP BY requester, route, stage, tool, risky HAVING sum(step) <> 0
        ON CONFLICT (requester, route, stage, tool, risky) DO UPDATE SET waiting = q.waiting + excluded.waiting
        RETURNING CASE WHEN q.xmax = 0 THEN q.requester END AS requester  -- only of a row that is new
    )
    SELECT ids, ARRAY(SELECT CASE WHEN w.result = 'landed' AND w.id <> ALL (ids) THEN 'rival' ELSE w.result END
                      FROM counted w ORDER BY w.ordinality),
           ARRAY(SELECT requester FROM tallied WHERE requester IS NOT NULL)
    INTO landed, results, with_new_queues FROM written;

    -- An empty queue stays until its requester starts another, so steady work updates one row in place.
    IF with_new_queues <> '{}' THEN
        DELETE FROM queues WHERE requester = ANY (with_new_queues) AND waiting = 0;
    END IF;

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
