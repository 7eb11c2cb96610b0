-- What `sayso sign-ins` lists. The times are unknown for sign-ins that are older than this.

ALTER TABLE sign_ins
    ADD id         text NOT NULL DEFAULT left(md5(random()::text), 12),  -- names it in lists, and opens nothing
    ADD method     text NOT NULL DEFAULT 'link' CHECK (method IN ('link', 'sso')),
    ADD started_at timestamptz,
    ADD used_at    timestamptz;  -- to the minute
