-- Attempts in a row that were started and never ended, as when the job itself brings the gate down.
ALTER TABLE outbox ADD COLUMN unfinished integer NOT NULL DEFAULT 0;
