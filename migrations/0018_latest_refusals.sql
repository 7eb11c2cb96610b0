-- Finds a pattern's latest refusal, however many approvals have followed it.
CREATE INDEX marks_refusals ON marks (key, id) WHERE kind IN ('rejected', 'edited');
