-- What lets deliveries survive a crash, a failover and a clock that is set back.

-- Attempts in a row that were started and never ended, as when the job itself brings the gate down.
ALTER TABLE outbox ADD unfinished integer NOT NULL DEFAULT 0;

-- How long each wait was when it began. One that now looks longer began before the clock was set back.
ALTER TABLE outbox ADD pause interval;
ALTER TABLE rate_limits ADD span interval NOT NULL DEFAULT '0';

-- This row is missing only if Postgres has lost the leases. See `take_lease`.
INSERT INTO leases VALUES ('(grace)', '', '-infinity');
