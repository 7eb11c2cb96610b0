-- Calls that the gate makes: their results, and the return of charges.

-- So that a repeat needs no second call. `sealed` is kept for an hour, and the rest until history is erased.
CREATE TABLE call_results (
    request_id text COLLATE "C" PRIMARY KEY,
    at         timestamptz NOT NULL,
    delivered  boolean NOT NULL DEFAULT false,
    sealed     bytea
);
ALTER TABLE call_results ALTER sealed SET STORAGE EXTERNAL;  -- ciphertext does not compress
CREATE INDEX call_results_by_age ON call_results (at);
CREATE INDEX call_result_bodies_by_age ON call_results (at) WHERE sealed IS NOT NULL;

CREATE INDEX charges_by_request ON charges (request_id);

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
