-- Each policy that has been in force, so that an auditor can read the one that an event names.
CREATE TABLE policies (
    hash    text PRIMARY KEY,
    content bytea NOT NULL  -- masked JSON, encrypted
);
