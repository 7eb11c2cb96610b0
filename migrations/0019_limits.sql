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
CREATE INDEX charges_by_request ON charges (request_id);

-- Has its row while totals may lack charges, after the database went back in time.
CREATE TABLE limits_hold (held boolean PRIMARY KEY CHECK (held));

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

-- Takes these requests' charges out of their totals. Its transaction must hold no limit's lock yet, or two could deadlock.
CREATE FUNCTION give_back_charges(request_ids text[]) RETURNS void
LANGUAGE plpgsql STRICT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    returned record;
BEGIN
    PERFORM pg_advisory_xact_lock(ordered.lock)
    FROM (SELECT DISTINCT limit_lock(limit_name) AS lock FROM charges JOIN counters USING (counter)
          WHERE request_id = ANY (request_ids) ORDER BY 1) ordered;
    LOOP
        DELETE FROM charges WHERE ctid = (SELECT ctid FROM charges WHERE request_id = ANY (request_ids) LIMIT 1)
        RETURNING * INTO returned;
        EXIT WHEN NOT FOUND;
        -- The total is part of the key, so an update in place could meet a row that it has not lowered yet.
        WITH later AS (
            DELETE FROM charges WHERE counter = returned.counter AND (at, total) > (returned.at, returned.total)
            RETURNING *
        )
        INSERT INTO charges SELECT counter, at, total - returned.amount, amount, request_id FROM later ORDER BY at, total;
    END LOOP;
END
$$;
