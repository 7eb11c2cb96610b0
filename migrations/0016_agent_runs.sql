-- The runs of coding agents that were heard from lately. A requester keeps only its latest few.
CREATE TABLE agent_runs (
    workflow_hash bytea PRIMARY KEY,  -- as in `requests`
    requester     text COLLATE "C" NOT NULL,
    detail        bytea NOT NULL,     -- encrypted: the agent, the workflow and, once it has finished, its last words
    heard_at      timestamptz NOT NULL,
    busy_since    timestamptz NOT NULL,
    finished_at   timestamptz         -- the latest time; it is at work again if it was heard from since
);
CREATE INDEX agent_runs_by_requester ON agent_runs (requester);
