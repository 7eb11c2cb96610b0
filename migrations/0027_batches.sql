-- A batch teaches each pattern once, even when its items are approved one by one on several replicas.
ALTER TABLE marks ADD batch text COLLATE "C";
CREATE UNIQUE INDEX marks_once_a_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind = 'approved';
CREATE INDEX marks_refused_in_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind IN ('rejected', 'edited');

-- Adds the entries of the writes that landed. `items` are the ids of those that are in a batch, and `batches` says which.
-- Of a batch, a pattern keeps the first approval, unless a refusal came before it, and each person's latest refusal.
CREATE FUNCTION add_marks(entries mark_write[], landed text[], items text[], batches text[]) RETURNS void
LANGUAGE plpgsql
-- A plan made while the table was small must not scan it once it is large.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    WITH taught AS (
        SELECT e.*, batches[array_position(items, e.request_id)] AS batch
        FROM unnest(entries) e WHERE e.request_id = ANY (landed)
    ), refused AS MATERIALIZED (
        SELECT id, batch, key, kind, reviewer FROM marks
        WHERE batch = ANY (batches) AND batch IS NOT NULL AND kind IN ('rejected', 'edited')
    ), superseded AS (
        DELETE FROM marks WHERE id = ANY (ARRAY(SELECT id FROM refused JOIN taught USING (batch, key, kind, reviewer)))
    )
    INSERT INTO marks (key, kind, at, reviewer, content, family, tool, requester, request_id, until, signature, batch)
    SELECT * FROM taught t
    WHERE t.kind <> 'approved' OR NOT EXISTS (SELECT FROM refused r WHERE (r.batch, r.key) = (t.batch, t.key))
    ON CONFLICT (batch, key) WHERE batch IS NOT NULL AND kind = 'approved' DO NOTHING;
END
$$;
