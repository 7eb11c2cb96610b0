-- Halts. `commit_changes` refuses what they forbid.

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
