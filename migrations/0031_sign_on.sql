-- What a single sign-on rests on, and the provider's groups that it puts its reviewer in.

ALTER TABLE sign_ins
    ADD grounds bytea,  -- a keyed digest of the settings that admitted the reviewer
    ADD groups  text[] NOT NULL DEFAULT '{}';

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
