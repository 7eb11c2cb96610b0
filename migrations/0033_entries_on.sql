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
