-- A batch teaches each pattern once, even when its items are approved one by one on several replicas.
ALTER TABLE marks ADD batch text COLLATE "C";
CREATE UNIQUE INDEX marks_once_a_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind = 'approved';
CREATE INDEX marks_refused_in_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind IN ('rejected', 'edited');
