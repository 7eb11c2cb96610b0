-- Reviewers' chat accounts that their platform has deactivated. A write here raises `roster_version`.
CREATE TABLE deactivated_accounts (
    address text COLLATE "C" PRIMARY KEY,  -- CHANNEL:ID
    cleared boolean NOT NULL DEFAULT false  -- whether the owner's votes, approvals and learned records are gone
);

-- Names the set of those accounts. Empty if there are none.
CREATE FUNCTION deactivated_digest() RETURNS bytea
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(sha256(convert_to(string_agg(address, ' ' ORDER BY address), 'UTF8')), '') FROM deactivated_accounts
$$;

-- The `fingerprint` that commits are checked against is now the configuration's, followed by that digest.
ALTER TABLE epochs ADD configured bytea;
UPDATE epochs SET configured = fingerprint;
ALTER TABLE epochs ALTER configured SET NOT NULL;
