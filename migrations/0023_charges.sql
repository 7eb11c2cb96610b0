-- Limits: rolling totals that the commit checks and charges.

-- One for each total, such as one customer's refunds. It serves lists and the sweep; a charge does not write to it.
CREATE TABLE counters (
    counter      bytea PRIMARY KEY,    -- a keyed hash
    limit_name   text COLLATE "C" NOT NULL,
    counts_calls boolean NOT NULL,
    label        bytea,                -- the value of `per`, masked and encrypted
    span         interval NOT NULL,    -- the longest window that it is known to have had
    rolls_at     timestamptz NOT NULL  -- its oldest charge leaves the window no sooner
);
CREATE INDEX counters_by_limit ON counters (limit_name, rolls_at);
CREATE INDEX counters_to_sweep ON counters (rolls_at);

-- Each charge carries its counter's running total. What a window holds is then the latest total less the one at which
-- the window starts: two index probes, however many charges lie between.
CREATE TABLE charges (
    counter    bytea NOT NULL,
    at         timestamptz NOT NULL,
    total      numeric NOT NULL,  -- with this charge
    amount     numeric NOT NULL CHECK (amount > 0),
    request_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (counter, at, total)
);

-- Has its row while totals may lack charges, after the database went back in time.
CREATE TABLE limits_hold (held boolean PRIMARY KEY CHECK (held));

CREATE TYPE charge_write AS (
    request_id   text,
    counter      bytea,
    limit_name   text,
    counts_calls boolean,
    label        bytea,
    amount       numeric,
    span         interval,
    bound        numeric,  -- the write is refused if the total would pass this; null if it may
    spends       boolean   -- false if the write only needs the amount to fit
);

-- Whoever writes a limit's charges or counters holds this advisory lock.
CREATE FUNCTION limit_lock(limit_name text) RETURNS bigint LANGUAGE sql IMMUTABLE
AS $$ SELECT hashtextextended('sayso limit ' || limit_name, 0) $$;

-- One row. As a table, so that the planner writes it into the calling query.
CREATE FUNCTION used_since(of_counter bytea, since timestamptz) RETURNS TABLE (used numeric) LANGUAGE sql STABLE
AS $$
SELECT coalesce(
    (SELECT total FROM charges WHERE counter = of_counter ORDER BY at DESC, total DESC LIMIT 1) -
    (SELECT total - amount FROM charges WHERE counter = of_counter AND at > since ORDER BY at, total LIMIT 1), 0)
$$;

-- Deletes up to `budget` charges of one limit that had left their window by `cutoff`, and the counters that this
-- empties. `names` and `spans` are the limits in force, whose windows may have grown. False if nothing was due.
CREATE FUNCTION sweep_charges(names text[], spans interval[], cutoff timestamptz, budget integer) RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    swept text := (SELECT limit_name FROM counters WHERE rolls_at <= cutoff ORDER BY rolls_at LIMIT 1);
    due record;
    deleted integer;
    oldest timestamptz;
BEGIN
    IF swept IS NULL THEN
        RETURN false;
    END IF;
    PERFORM pg_advisory_xact_lock(limit_lock(swept));
    FOR due IN
        SELECT counter, greatest(span, spans[array_position(names, swept)]) AS span FROM counters
        WHERE limit_name = swept AND rolls_at <= cutoff ORDER BY rolls_at LIMIT budget / 10
    LOOP
        DELETE FROM charges WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM charges WHERE counter = due.counter AND at <= cutoff - due.span
            ORDER BY at, total LIMIT budget));
        GET DIAGNOSTICS deleted = ROW_COUNT;
        oldest := (SELECT min(at) FROM charges WHERE counter = due.counter);
        IF oldest IS NULL THEN
            DELETE FROM counters WHERE counter = due.counter;
        ELSE
            UPDATE counters SET span = due.span, rolls_at = oldest + due.span WHERE counter = due.counter;
        END IF;
        budget := budget - deleted;
        EXIT WHEN budget = 0;
    END LOOP;
    RETURN true;
END
$$;

-- The only way in which a request is written: many transitions, one round trip, one commit. Events, jobs and charges
-- land only with their write. `results` has a word for each write, in order. `ahead` moves the clock for tests and drills.
CREATE FUNCTION commit_changes(
    writes request_write[], events event_write[], jobs job_write[], charged charge_write[], ahead interval,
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
    overdrawn text[] := '{}';
    with_new_queues text[];
BEGIN
    -- These locks order all writes to one requester's requests. A new epoch and a halt wait for all of them.
    PERFORM FROM requester_loads
    WHERE requester = ANY (ARRAY(SELECT DISTINCT w.requester FROM unnest(writes) w))
    ORDER BY requester FOR UPDATE;

    -- Requesters may share a total. Every commit takes these locks second, and in one order, so none can deadlock.
    IF charged <> '{}' THEN
        PERFORM pg_advisory_xact_lock(ordered.lock)
        FROM (SELECT DISTINCT limit_lock(c.limit_name) AS lock FROM unnest(charged) c WHERE c.spends ORDER BY 1) ordered;
    END IF;

    -- These are read after the locks, so that a write which had to wait slips past no deadline, new epoch or halt.
    database_time := clock_timestamp();
    moment := database_time + ahead;
    SELECT (SELECT fingerprint FROM epochs ORDER BY number DESC LIMIT 1),
           ARRAY(SELECT requester FROM halts WHERE in_effect)
    INTO in_force, halted;

    -- Each charge is judged as if all before it in the batch will land. That errs only towards a refusal, after which
    -- the engine reads the totals and tries again.
    IF charged <> '{}' THEN
        overdrawn := ARRAY(
            SELECT c.request_id
            FROM (SELECT *, sum(amount) FILTER (WHERE spends) OVER earlier AS queued
                  FROM unnest(charged) WITH ORDINALITY
                  WINDOW earlier AS (PARTITION BY counter ORDER BY ordinality
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) c
            WHERE c.bound IS NOT NULL AND (
                EXISTS (SELECT FROM limits_hold WHERE held) OR
                (SELECT used FROM used_since(c.counter, moment - c.span)) + coalesce(c.queued, 0) + c.amount > c.bound));
    END IF;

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
                            WHEN w.id = ANY (overdrawn) THEN 'over_total'
                            ELSE 'landed' END
                FROM requests r WHERE r.id = w.id)
            WHEN w.idempotency_hash IS NOT NULL AND (
                (SELECT true FROM requests r WHERE r.idempotency_hash = w.idempotency_hash) OR
                (SELECT true FROM rejoined_keys k WHERE k.idempotency_hash = w.idempotency_hash)) THEN 'duplicate'
            WHEN halted && ARRAY[w.requester, ''] AND w.reason IS DISTINCT FROM 'halted' THEN 'halted'
            WHEN w.rejoin_hash IS NOT NULL AND w.status = 'pending'
                AND request_to_rejoin(w.rejoin_hash, 'infinity') IS NOT NULL THEN 'duplicate'
            WHEN w.id = ANY (overdrawn) THEN 'over_total'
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
        -- By the row's address: joined by id, a plan made while the table was small tries each write on each row.
        FROM counted w, LATERAL (SELECT ctid FROM requests WHERE id = w.id LIMIT 1) found
        -- The version once more, since erasure and recovery write rows without the requester's lock.
        WHERE w.version > 1 AND w.result = 'landed' AND r.ctid = found.ctid AND r.version = w.version - 1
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

    IF charged <> '{}' THEN
        WITH spent AS (
            SELECT c.*, latest.at, latest.total
            FROM unnest(charged) WITH ORDINALITY c LEFT JOIN LATERAL (
                SELECT at, total FROM charges WHERE counter = c.counter ORDER BY at DESC, total DESC LIMIT 1
            ) latest ON true
            WHERE c.spends AND c.amount > 0 AND c.request_id = ANY (landed)
        ), opened AS (
            INSERT INTO counters
            SELECT counter, limit_name, counts_calls, label, span, moment + span FROM spent WHERE total IS NULL
            ON CONFLICT DO NOTHING
        )
        INSERT INTO charges
        -- Never before the latest, so that a clock which is set back leaves them in order.
        SELECT counter, greatest(moment, at),
               coalesce(total, 0) + sum(amount) OVER (PARTITION BY counter ORDER BY ordinality), amount, request_id
        FROM spent;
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
