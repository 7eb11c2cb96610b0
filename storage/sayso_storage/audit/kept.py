"""Reads the revisions that the trail keeps in full."""

from functools import partial

import msgspec

from sayso_gate.model.change import KEPT
from sayso_gate.model.request import Full
from sayso_storage.audit.content import decode_content
from sayso_storage.db.database import Database
from sayso_storage.pacing import paced
from sayso_storage.requests.history import OF_REVIEW

# The first that follows the event which began the revision. No other is read, since each can be megabytes.
_KEPT = f"""
WITH revision AS (SELECT id FROM audit_events WHERE request_id = $1 AND kind IN ('created', 'edited', 'revised')
                  ORDER BY id OFFSET $2 - 1 LIMIT 1)
SELECT content FROM audit_events
WHERE request_id = $1 AND {OF_REVIEW} AND kind = '{KEPT}' AND id > (SELECT id FROM revision) ORDER BY id LIMIT 1
"""


async def kept_revision(database: Database, request_id: str, revision: int) -> Full | None:
    """None if it was not kept, or has been erased."""
    if (content := await database.value(_KEPT, request_id, revision)) is None:
        return None
    facts = await paced(partial(decode_content, database.data_key, KEPT, request_id, content))
    return msgspec.convert(facts["full"], Full) if facts and facts["revision"] == revision else None
