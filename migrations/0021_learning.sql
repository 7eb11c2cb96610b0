-- How the entries on patterns, which the table `marks` holds, are found and kept free of repeats.

-- A batch teaches each pattern once, even when its items are approved one by one on several replicas.
ALTER TABLE marks ADD batch text COLLATE "C";
CREATE UNIQUE INDEX marks_once_a_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind = 'approved';
CREATE INDEX marks_refused_in_batch ON marks (batch, key) WHERE batch IS NOT NULL AND kind IN ('rejected', 'edited');

-- Finds a pattern's latest refusal, however many approvals have followed it.
CREATE INDEX marks_refusals ON marks (key, id) WHERE kind IN ('rejected', 'edited');

-- For the list of what passed on a reviewer's record.
CREATE INDEX requests_learned ON requests (id) WHERE automatic = 'learned';

-- The entries on these patterns: the standing ones, the `most` latest of the others, and the latest refusal however old
-- it is, since the grants that it ended must stay so. A function, since planning this takes longer than running it.
CREATE FUNCTION entries_on(keys bytea[], most integer) RETURNS TABLE (entry marks, is_past boolean)
LANGUAGE plpgsql STABLE
-- A plan made while the table was small must not scan it once it is large.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    WITH recent AS (
        SELECT found.* FROM unnest(keys) wanted (key), (VALUES (false), (true)) sort (standing),
        LATERAL (SELECT m, m.id FROM marks m WHERE m.key = wanted.key AND m.standing = sort.standing
                 ORDER BY m.key DESC, m.standing DESC, m.id DESC
                 LIMIT CASE WHEN NOT sort.standing THEN most END) found
    ), refusals AS (
        SELECT found.* FROM unnest(keys) wanted (key),
        LATERAL (SELECT m, m.id FROM marks m WHERE m.key = wanted.key AND m.kind IN ('rejected', 'edited')
                 ORDER BY m.id DESC LIMIT 1) found
    )
    SELECT m, false FROM recent
    UNION ALL SELECT m, true FROM refusals WHERE id NOT IN (SELECT id FROM recent);
END
$$;
