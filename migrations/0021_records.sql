-- For the list of what passed on a reviewer's record, and for the note on a failed run.
CREATE INDEX requests_learned ON requests (id) WHERE automatic = 'learned';
CREATE INDEX audit_events_of_failures ON audit_events (request_id) WHERE kind = 'failed';
