-- How long each wait was when it began. One that now looks longer began before the clock was set back.
ALTER TABLE outbox ADD COLUMN pause interval;
ALTER TABLE rate_limits ADD COLUMN span interval NOT NULL DEFAULT '0';
