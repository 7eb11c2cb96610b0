-- The items of a batch that ask on one route share a card. Its message is kept under the card of its lead item.
-- The rows of a card are written together and never change, so a button decides no other items than it was posted for.
CREATE TABLE shared_cards (
    request_id text COLLATE "C" NOT NULL REFERENCES requests ON DELETE CASCADE,
    slot       integer NOT NULL,
    lead_id    text COLLATE "C" NOT NULL,
    lead_slot  integer NOT NULL,
    position   integer NOT NULL,  -- the lead is first
    PRIMARY KEY (request_id, slot)
);
CREATE INDEX shared_cards_by_lead ON shared_cards (lead_id, lead_slot);
