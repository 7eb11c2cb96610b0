-- Epochs, which name the rights in force, and the replicas that must agree on them.

-- A row for each time that the rights changed. The highest number is in force.
CREATE TABLE epochs (
    number      bigint PRIMARY KEY,  -- when it was opened, in microseconds
    fingerprint bytea NOT NULL,      -- what commits are checked against: `configured`, then `deactivated_digest()`
    settings    bytea,               -- encrypted, and kept only while in force: the next change is described against it
    configured  bytea NOT NULL       -- a keyed hash of the rights that the configuration gives
);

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

-- Each policy that has been in force, so that an auditor can read the one that an event names.
CREATE TABLE policies (
    hash    text PRIMARY KEY,
    content bytea NOT NULL  -- masked JSON, encrypted
);

-- The gates that have started and not stopped cleanly. A roll call tells the live from the dead.
CREATE TABLE replicas (
    id      text PRIMARY KEY,
    address text NOT NULL
);
CREATE UNLOGGED TABLE roll_calls (
    id        text NOT NULL,
    replica   text NOT NULL,
    address   text NOT NULL,
    reload    text,  -- JSON: what `sayso reload` asks for
    answer    text,  -- JSON
    PRIMARY KEY (replica, id)
);
