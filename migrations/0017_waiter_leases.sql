-- A waiter that may be killed without a word renews a lease. Losing one only leaves its request open until it expires.
CREATE UNLOGGED TABLE waiter_leases (
    request_id text COLLATE "C",
    waiter     text,
    held_until timestamptz NOT NULL,
    PRIMARY KEY (request_id, waiter)
);
