-- The epoch that names the rights in force, and a commit that checks guards and says why a write did not land.

-- A row for each time that the rights changed. The highest number is in force.
CREATE TABLE epochs (
    number      bigint PRIMARY KEY,  -- when it was opened, in microseconds
    fingerprint bytea NOT NULL,  -- a keyed hash of the rights
    settings    bytea            -- encrypted, and kept only while in force: the next change is described against it
);

-- The gates that have started and not stopped cleanly. A roll call tells the live from the dead.
CREATE TABLE replicas (
    id      text PRIMARY KEY,
    address text NOT NULL
);
CREATE UNLOGGED TABLE roll_calls (
    id        text NOT NULL,
    replica   text NOT NULL,
    address   text NOT NULL,
    reload    text,  -- JSON: what `sayso reload` asks for
    answer    text,  -- JSON
    PRIMARY KEY (replica, id)
);

-- Missing only if Postgres has lost the leases. See `take_lease`.
INSERT INTO leases VALUES ('(grace)', '', '-infinity');

-- The latest request for a call, if it is still open or has been sent back since a moment.
-- One that was approved at birth, at version 1, kept nobody waiting: its own caller is about to claim it.
CREATE FUNCTION request_to_rejoin(hash bytea, answered_since timestamptz) RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT id FROM (SELECT * FROM requests WHERE rejoin_hash = hash
                            ORDER BY rejoin_hash DESC, id DESC LIMIT 1) latest
            WHERE status IN ('pending', 'stale') OR (status = 'approved' AND version > 1)
               OR (status IN ('replan', 'rejected') AND changed_at > answered_since));
END
$$;

DROP FUNCTION commit_changes;
ALTER TYPE request_write ADD ATTRIBUTE epoch bytea;  -- the fingerprint of the rights that the write was judged by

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
        INSERT INTO requests (id, requester, version, status, route, stage, workflow, action_hash, idempotency_hash,
                              rejoin_hash, due_at, changed_at, detail, sealed)
        SELECT w.id, w.requester, w.version, w.status, w.route, w.stage, w.workflow, w.action_hash, w.idempotency_hash,
               w.rejoin_hash, w.due_at, moment, w.detail, w.sealed
        FROM counted w WHERE w.version = 1 AND w.result = 'landed'
        ON CONFLICT DO NOTHING
        RETURNING id
    ), changed AS (
        UPDATE requests r
        SET version = w.version, status = w.status, route = w.route, stage = w.stage, action_hash = w.action_hash,
            due_at = w.due_at, changed_at = moment, detail = w.detail, sealed = coalesce(w.sealed, r.sealed)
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
        INSERT INTO audit_events (at, kind, request_id, content)
        SELECT moment, e.kind, e.request_id, e.content FROM unnest(events) e WHERE e.request_id = ANY (landed)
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
