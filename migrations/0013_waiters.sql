-- How a repeated call finds the request that it can wait for, and how the gate notices that a waiter has gone.

-- Ids sort by time, so after the clock is set back a call's open request need not be its latest.
-- One that was approved at birth, at version 1, kept nobody waiting: its own caller is about to claim it.
CREATE INDEX requests_open_by_call ON requests (rejoin_hash, id)
WHERE rejoin_hash IS NOT NULL AND (status IN ('pending', 'stale') OR (status = 'approved' AND version > 1));

-- A call's open request, or else its latest if that has been sent back since a moment.
CREATE FUNCTION request_to_rejoin(hash bytea, answered_since timestamptz) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off  -- a plan made while the table was small must not scan it once it is large
AS $$
BEGIN
    RETURN coalesce(
        (SELECT id FROM requests
         WHERE rejoin_hash = hash AND (status IN ('pending', 'stale') OR (status = 'approved' AND version > 1))
         ORDER BY rejoin_hash DESC, id DESC LIMIT 1),
        (SELECT id FROM (SELECT * FROM requests WHERE rejoin_hash = hash
                         ORDER BY rejoin_hash DESC, id DESC LIMIT 1) latest
         WHERE status IN ('replan', 'rejected') AND changed_at > answered_since));
END
$$;

-- A waiter that may be killed without a word renews a lease. Losing one only leaves its request open until it expires.
CREATE UNLOGGED TABLE waiter_leases (
    request_id text COLLATE "C",
    waiter     text,
    held_until timestamptz NOT NULL,
    PRIMARY KEY (request_id, waiter)
);
