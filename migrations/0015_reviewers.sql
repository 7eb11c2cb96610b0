-- Reviewers' sign-ins, by link or by single sign-on, and their daily digests.

-- The times are null for a sign-in that release 0.1.0 began.
ALTER TABLE sign_ins
    ADD link_hash  bytea,  -- the cookie changes, so the button that ends a sign-in names the link that it came from
    ADD id         text NOT NULL DEFAULT left(md5(random()::text), 12),  -- names it in lists, and opens nothing
    ADD method     text NOT NULL DEFAULT 'link' CHECK (method IN ('link', 'sso')),
    ADD started_at timestamptz,
    ADD used_at    timestamptz,  -- to the minute
    ADD grounds    bytea,  -- of a single sign-on: a keyed digest of the settings that admitted the reviewer
    ADD groups     text[] NOT NULL DEFAULT '{}';  -- of a single sign-on: the provider's groups that the reviewer is in

-- Those groups are part of the roster, so replicas must hear of every way in which such a sign-in begins or ends.
CREATE FUNCTION raise_roster_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE roster_version SET version = greatest(version + 1, extract(epoch FROM clock_timestamp()) * 1e6);
    RETURN NULL;
END $$;

CREATE TRIGGER groups_changed AFTER UPDATE OF kind, groups ON sign_ins
    FOR EACH ROW WHEN (OLD.groups <> '{}' OR NEW.groups <> '{}') EXECUTE FUNCTION raise_roster_version();
CREATE TRIGGER groups_ended AFTER DELETE ON sign_ins
    FOR EACH ROW WHEN (OLD.groups <> '{}') EXECUTE FUNCTION raise_roster_version();

-- The reviewers who have asked for a daily digest.
CREATE TABLE daily_digests (
    reviewer     text PRIMARY KEY,
    channel      text NOT NULL,
    local_time   time NOT NULL,
    zone         text NOT NULL,
    covers_since timestamptz NOT NULL,
    due_at       timestamptz NOT NULL
);
