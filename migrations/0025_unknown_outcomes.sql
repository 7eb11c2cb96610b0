-- For the inbox's list of calls whose outcome is unknown.
CREATE INDEX audit_events_of_unknown_outcomes ON audit_events (id) WHERE kind = 'outcome_unknown';
