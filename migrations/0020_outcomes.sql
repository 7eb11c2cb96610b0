-- What came of claimed actions, and of the calls that the gate makes.

-- A result is kept so that a repeat needs no second call: `sealed` for an hour, and the rest until history is erased.
CREATE TABLE call_results (
    request_id text COLLATE "C" PRIMARY KEY,
    at         timestamptz NOT NULL,
    delivered  boolean NOT NULL DEFAULT false,
    sealed     bytea
);
ALTER TABLE call_results ALTER sealed SET STORAGE EXTERNAL;  -- ciphertext does not compress
CREATE INDEX call_results_by_age ON call_results (at);
CREATE INDEX call_result_bodies_by_age ON call_results (at) WHERE sealed IS NOT NULL;

-- For the inbox's list of calls whose outcome is unknown.
CREATE INDEX audit_events_of_unknown_outcomes ON audit_events (id) WHERE kind = 'outcome_unknown';

-- For the note on a failed run.
CREATE INDEX audit_events_of_failures ON audit_events (request_id) WHERE kind = 'failed';
