-- The commit: the rows that it takes, all that it checks, and all that it writes.

DROP FUNCTION commit_changes;
DROP TYPE request_write, event_write, decision_write, mark_write;

-- `sayso_storage/requests/writes.py` builds these rows, with their attributes in this order.
CREATE TYPE request_write AS (
    id               text,
    requester        text,
    version          integer,
    status           text,
    route            text,
    stage            integer,
    workflow_hash    bytea,
    action_hash      bytea,
    idempotency_hash bytea,
    rejoin_hash      bytea,
    due_at           timestamptz,
    detail           bytea,
    sealed           bytea,    -- null leaves it as it is
    on_timer         boolean,  -- it lands only after the request's deadline; any other write only before it
    opens            integer,  -- what the write adds to the requester's open requests: 1, 0 or -1
    max_open         integer,
    epoch            bytea,    -- the fingerprint of the rights that the write was judged by
    created_at       timestamptz,
    reason           text,
    automatic        text,
    tool             text,
    risky            boolean,
    unrewound        boolean,  -- it lands only if the trail holds the signed head, and no restore is unfinished
    unheld           boolean,  -- it lands only if no lost history waits for the operator's word
    batch            text,
    unlearns         bytea[],  -- the patterns that lose this request's approvals and grants
    call_result      bytea,
    gives_back       boolean   -- the request's charges leave their totals
);
CREATE TYPE event_write AS (request_id text, kind text, content bytea, card_abandoned boolean);
CREATE TYPE decision_write AS (
    at timestamptz, request_id text, reviewer text, requester text, tool text, verb text, content bytea,
    seconds double precision, high_risk boolean
);
CREATE TYPE mark_write AS (
    key bytea, kind text, at timestamptz, reviewer text, content bytea, family text, tool text, requester text,
    request_id text, until timestamptz, signature bytea
);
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

-- Whether the trail lacks this head; and, if a restore is unfinished, when its backup was taken. One row. As a table,
-- so that the planner writes it into the calling query.
CREATE FUNCTION standing(head_position bigint, head_hash bytea) RETURNS TABLE (lost boolean, taken_at text)
LANGUAGE sql STABLE
AS $$
SELECT head_hash IS NOT NULL
           AND head_hash IS DISTINCT FROM (SELECT chain_hash FROM audit_seals WHERE position = head_position),
       (SELECT value FROM channel_memory WHERE channel = 'restore' AND key = 'taken_at')
$$;

CREATE FUNCTION key_is_taken(hash bytea) RETURNS boolean LANGUAGE plpgsql STABLE STRICT
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM requests WHERE idempotency_hash = hash)
        OR EXISTS (SELECT FROM rejoined_keys WHERE idempotency_hash = hash);
END
$$;

-- The requests whose charges may not fit. Each charge is judged as if all before it will land. That errs only towards a
-- refusal, after which the engine reads the totals and tries again.
CREATE FUNCTION overdrawn_by(charged charge_write[], moment timestamptz) RETURNS text[] LANGUAGE plpgsql
AS $$
BEGIN
    RETURN ARRAY(
        SELECT c.request_id
        FROM (SELECT *, sum(amount) FILTER (WHERE spends) OVER earlier AS queued
              FROM unnest(charged) WITH ORDINALITY
              WINDOW earlier AS (PARTITION BY counter ORDER BY ordinality
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) c
        WHERE c.bound IS NOT NULL AND (
            EXISTS (SELECT FROM limits_hold WHERE held) OR
            (SELECT used FROM used_since(c.counter, moment - c.span)) + coalesce(c.queued, 0) + c.amount > c.bound));
END
$$;

CREATE FUNCTION add_charges(charged charge_write[], landed text[], moment timestamptz) RETURNS void LANGUAGE plpgsql
AS $$
BEGIN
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
END
$$;

-- Adds the entries of the writes that landed. `items` are the ids of those that are in a batch, and `batches` says which.
-- Of a batch, a pattern keeps the first approval, unless a refusal came before it, and each person's latest refusal.
CREATE FUNCTION add_marks(entries mark_write[], landed text[], items text[], batches text[]) RETURNS void
LANGUAGE plpgsql
-- A plan made while the table was small must not scan it once it is large.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    WITH taught AS (
        SELECT e.*, batches[array_position(items, e.request_id)] AS batch
        FROM unnest(entries) e WHERE e.request_id = ANY (landed)
    ), refused AS MATERIALIZED (
        SELECT id, batch, key, kind, reviewer FROM marks
        WHERE batch = ANY (batches) AND batch IS NOT NULL AND kind IN ('rejected', 'edited')
    ), superseded AS (
        DELETE FROM marks WHERE id = ANY (ARRAY(SELECT id FROM refused JOIN taught USING (batch, key, kind, reviewer)))
    )
    INSERT INTO marks (key, kind, at, reviewer, content, family, tool, requester, request_id, until, signature, batch)
    SELECT * FROM taught t
    WHERE t.kind <> 'approved' OR NOT EXISTS (SELECT FROM refused r WHERE (r.batch, r.key) = (t.batch, t.key))
    ON CONFLICT (batch, key) WHERE batch IS NOT NULL AND kind = 'approved' DO NOTHING;
END
$$;

-- Adds each step's `waiting` to its queue's.
CREATE FUNCTION move_queues(steps queues[]) RETURNS void LANGUAGE plpgsql
AS $$
DECLARE
    step queues;
BEGIN
    IF cardinality(steps) > 1 THEN
        steps := ARRAY(SELECT (requester, route, stage, tool, risky, sum(waiting))::queues FROM unnest(steps)
                       GROUP BY requester, route, stage, tool, risky HAVING sum(waiting) <> 0);
    END IF;
    FOREACH step IN ARRAY steps LOOP
        UPDATE queues SET waiting = waiting + step.waiting
        WHERE (requester, route, stage, tool, risky) = (step.requester, step.route, step.stage, step.tool, step.risky);
        IF NOT FOUND THEN
            -- An empty queue stays until its requester starts another, so steady work updates one row in place.
            DELETE FROM queues WHERE requester = step.requester AND waiting = 0;
            INSERT INTO queues VALUES (step.*);
        END IF;
    END LOOP;
END
$$;

-- The only way in which a request is written: many transitions, one round trip, one commit. Events, jobs, charges,
-- decisions and entries land only with their write. `results` has a word for each write, in order. `ahead` moves the
-- clock for tests and drills.
--
-- To start a statement costs Postgres more than to write a row. So the writes are judged by plain expressions, each
-- table is written once for all of them, and a statement with nothing to do is not started.
CREATE FUNCTION commit_changes(
    writes request_write[], events event_write[], jobs job_write[], charged charge_write[], decided decision_write[],
    entries mark_write[], head_position bigint, head_hash bytea, ahead interval,
    OUT results text[], OUT database_time timestamptz
)
LANGUAGE plpgsql
-- A plan made while the tables were small must not scan them once they are large. This holds for what it calls, too.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    w request_write;
    r record;  -- the row that `w` replaces
    n integer := 0;  -- the place of `w` in `writes`
    verdict text;
    moment timestamptz;

    -- What the guards compare with.
    in_force bytea;
    halted text[];
    overdrawn text[] := '{}';
    asks_history boolean := false;
    rewound boolean;
    on_hold boolean;

    -- By requester.
    load record;
    wanted text[];
    requesters text[];
    owner integer;  -- the place of `w.requester` in these
    halt_counts integer[];
    open_counts integer[];  -- with the new requests so far
    opened integer[];       -- by what has landed; null if nothing has

    -- By write.
    addresses tid[];
    left_queues queues[];

    to_create text[];
    to_change text[];
    landed text[] := '{}';
    steps queues[];
    refunded text[];
    items text[];
    batches text[];
BEGIN
    FOREACH w IN ARRAY writes LOOP
        wanted := array_append(wanted, w.requester);
        asks_history := asks_history OR w.unrewound OR w.unheld;
    END LOOP;

    -- These locks order all writes to one requester's requests. A new epoch and a halt wait for all of them.
    FOR load IN SELECT requester, open, halts FROM requester_loads WHERE requester = ANY (wanted)
                ORDER BY requester FOR UPDATE LOOP
        requesters := array_append(requesters, load.requester);
        open_counts := array_append(open_counts, load.open);
        halt_counts := array_append(halt_counts, load.halts);
    END LOOP;

    -- Requesters may share a total. Every commit takes these locks second, and in one order, so none can deadlock.
    IF cardinality(charged) > 0 THEN
        PERFORM pg_advisory_xact_lock(ordered.lock)
        FROM (SELECT DISTINCT limit_lock(c.limit_name) AS lock FROM unnest(charged) c WHERE c.spends ORDER BY 1) ordered;
    END IF;

    -- These are read after the locks, so that a write which had to wait slips past no deadline, new epoch or halt.
    database_time := clock_timestamp();
    moment := database_time + ahead;
    SELECT (SELECT fingerprint FROM epochs ORDER BY number DESC LIMIT 1),
           ARRAY(SELECT requester FROM halts WHERE in_effect)
    INTO in_force, halted;
    IF asks_history THEN
        SELECT lost OR taken_at IS NOT NULL, EXISTS (SELECT FROM limits_hold WHERE held)
        INTO rewound, on_hold FROM standing(head_position, head_hash);
    END IF;
    IF cardinality(charged) > 0 THEN
        overdrawn := overdrawn_by(charged, moment);
    END IF;

    FOREACH w IN ARRAY writes LOOP
        n := n + 1;
        owner := array_position(requesters, w.requester);
        IF w.epoch IS NOT NULL AND w.epoch IS DISTINCT FROM in_force THEN
            verdict := 'outdated';
        ELSIF (w.unrewound AND rewound) OR (w.unheld AND on_hold) THEN
            verdict := 'rewound';
        ELSIF w.version > 1 THEN
            SELECT ctid, version, status, due_at, halts, requester, route, stage, tool, risky INTO r
            FROM requests WHERE id = w.id;
            verdict := CASE
                WHEN NOT FOUND OR owner IS NULL THEN 'rival'  -- the row has gone, with a rewind
                WHEN r.version <> w.version - 1 THEN 'rival'
                -- What a halt has struck can only be ended: as halted or, if it was claimed, in any way.
                WHEN r.halts < halt_counts[owner] AND r.due_at IS NOT NULL AND (
                    w.due_at IS NOT NULL OR (r.status <> 'claimed' AND w.reason IS DISTINCT FROM 'halted'))
                    THEN 'halted'
                WHEN r.halts < halt_counts[owner] THEN 'landed'
                WHEN coalesce(r.due_at <= moment, false) <> w.on_timer THEN 'deadline'
                WHEN w.id = ANY (overdrawn) THEN 'over_total'
                ELSE 'landed' END;
            IF verdict = 'landed' THEN
                to_change := array_append(to_change, w.id);
                addresses[n] := r.ctid;
                IF r.status = 'pending' THEN
                    left_queues[n] := (r.requester, r.route, r.stage, r.tool, r.risky, -1)::queues;
                END IF;
            END IF;
        ELSE
            verdict := CASE
                WHEN key_is_taken(w.idempotency_hash) THEN 'duplicate'
                WHEN halted && ARRAY[w.requester, ''] AND w.reason IS DISTINCT FROM 'halted' THEN 'halted'
                WHEN w.rejoin_hash IS NOT NULL AND w.status = 'pending'
                    AND request_to_rejoin(w.rejoin_hash, 'infinity') IS NOT NULL THEN 'duplicate'
                WHEN w.id = ANY (overdrawn) THEN 'over_total'
                WHEN w.opens = 0 OR open_counts[owner] < w.max_open THEN 'landed'
                ELSE 'too_many_open' END;
            IF verdict = 'landed' THEN
                to_create := array_append(to_create, w.id);
                IF w.opens > 0 THEN
                    open_counts[owner] := open_counts[owner] + 1;
                END IF;
            END IF;
        END IF;
        results[n] := verdict;
    END LOOP;

    IF to_create IS NOT NULL THEN
        WITH created AS (
            INSERT INTO requests (id, requester, version, status, route, stage, workflow_hash, action_hash,
                                  idempotency_hash, rejoin_hash, due_at, changed_at, detail, sealed, created_at, reason,
                                  automatic, tool, risky, halts)
            SELECT id, requester, version, status, route, stage, workflow_hash, action_hash,
                   idempotency_hash, rejoin_hash, due_at, moment, detail, sealed, created_at, reason,
                   automatic, tool, risky, coalesce(halt_counts[array_position(requesters, requester)], 0)
            FROM unnest(writes) WHERE id = ANY (to_create)
            ON CONFLICT DO NOTHING
            RETURNING id
        )
        SELECT ARRAY(TABLE created) INTO landed;
    END IF;
    IF to_change IS NOT NULL THEN
        WITH changed AS (
            UPDATE requests stored
            SET version = next.version, status = next.status, route = next.route, stage = next.stage,
                action_hash = next.action_hash, due_at = next.due_at, changed_at = moment, detail = next.detail,
                sealed = coalesce(next.sealed, stored.sealed), reason = next.reason, automatic = next.automatic,
                tool = next.tool, risky = next.risky
            FROM unnest(writes) WITH ORDINALITY next
            -- By the row's address: joined by id, a plan made while the table was small tries each write on each row.
            WHERE stored.ctid = addresses[next.ordinality]
              -- Once more, since erasure and recovery write rows without the requester's lock.
              AND stored.id IS NOT DISTINCT FROM next.id AND stored.version = next.version - 1
            RETURNING stored.id
        )
        SELECT landed || ARRAY(TABLE changed) INTO landed;
    END IF;

    n := 0;
    FOREACH w IN ARRAY writes LOOP
        n := n + 1;
        CONTINUE WHEN results[n] <> 'landed';
        IF w.id <> ALL (landed) THEN
            results[n] := 'rival';
            CONTINUE;
        END IF;
        owner := array_position(requesters, w.requester);
        IF owner IS NOT NULL THEN
            opened[owner] := coalesce(opened[owner], 0) + w.opens;
        END IF;
        IF left_queues[n] IS NOT NULL THEN
            steps := array_append(steps, left_queues[n]);
        END IF;
        IF w.status = 'pending' THEN
            steps := array_append(steps, (w.requester, w.route, w.stage, w.tool, w.risky, 1)::queues);
        END IF;
        IF w.batch IS NOT NULL THEN
            items := array_append(items, w.id);
            batches := array_append(batches, w.batch);
        END IF;
        IF w.unlearns IS NOT NULL THEN
            DELETE FROM marks WHERE key = ANY (w.unlearns) AND kind IN ('approved', 'granted') AND request_id = w.id;
        END IF;
        IF w.call_result IS NOT NULL THEN
            INSERT INTO call_results (request_id, at, sealed) VALUES (w.id, moment, w.call_result);
        END IF;
        IF w.gives_back THEN
            refunded := array_append(refunded, w.id);
        END IF;
    END LOOP;

    INSERT INTO audit_events (at, kind, request_id, content, card_abandoned)
    SELECT moment, kind, request_id, content, card_abandoned FROM unnest(events) WHERE request_id = ANY (landed);
    FOR place IN 1 .. coalesce(cardinality(requesters), 0) LOOP
        CONTINUE WHEN opened[place] IS NULL;
        UPDATE requester_loads SET open = open + opened[place], commits = commits + 1
        WHERE requester = requesters[place];
    END LOOP;
    IF steps IS NOT NULL THEN
        PERFORM move_queues(steps);
    END IF;
    IF cardinality(jobs) > 0 THEN
        INSERT INTO outbox (kind, lane, flow, payload)
        SELECT kind, lane, flow, payload FROM unnest(jobs) WHERE request_id = ANY (landed);
    END IF;
    IF cardinality(charged) > 0 THEN
        PERFORM add_charges(charged, landed, moment);
    END IF;
    IF refunded IS NOT NULL THEN
        PERFORM give_back_charges(refunded);
    END IF;
    IF cardinality(decided) > 0 THEN
        INSERT INTO decisions (at, request_id, reviewer, requester, tool, verb, content, seconds, high_risk)
        SELECT * FROM unnest(decided) WHERE request_id = ANY (landed);
    END IF;
    IF cardinality(entries) > 0 THEN
        PERFORM add_marks(entries, landed, items, batches);
    END IF;
END
$$;
