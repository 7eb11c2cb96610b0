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

DROP FUNCTION commit_changes;  -- 0032 makes it anew, once all that it checks is there
ALTER TYPE request_write ADD ATTRIBUTE epoch bytea;  -- the fingerprint of the rights that the write was judged by
