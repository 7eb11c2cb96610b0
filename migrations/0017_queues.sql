-- The inbox lists pending requests by urgency, filtered and counted, at a cost that does not grow with their number.

-- What the filters need of a pending request; any other has '' and false. SQL cannot read the records of those that
-- wait already, so until their next change they have no tool and count as risky, and neither filter hides them.
ALTER TABLE requests ADD tool text COLLATE "C" NOT NULL DEFAULT '', ADD risky boolean NOT NULL DEFAULT false;
UPDATE requests SET risky = true WHERE status = 'pending';
CREATE INDEX requests_by_urgency ON requests (requester, route, stage, tool, risky, due_at, id) WHERE status = 'pending';

-- A queue is the pending requests that no filter tells apart. Its row is written only under its requester's lock, so
-- counting adds no wait and no deadlock.
CREATE TABLE queues (
    requester text COLLATE "C",
    route     text,
    stage     integer,
    tool      text COLLATE "C",
    risky     boolean,
    waiting   integer NOT NULL,
    PRIMARY KEY (requester, route, stage, tool, risky)
) WITH (fillfactor = 20);
INSERT INTO queues
SELECT requester, route, stage, tool, risky, count(*) FROM requests WHERE status = 'pending' GROUP BY 1, 2, 3, 4, 5;
