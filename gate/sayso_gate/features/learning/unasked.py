"""The requests that passed unasked on a reviewer's record or grants, each with the pattern that let it."""

from datetime import datetime

from msgspec import Struct

from sayso_gate.engine.rights import Rights
from sayso_gate.features.learning.recall import Recall
from sayso_gate.model.json import Json
from sayso_gate.model.learning import EVERYONE, PatternEntry, id_of
from sayso_gate.model.request import Justification, Request, Status
from sayso_storage.db.database import Database
from sayso_storage.requests import history as request_history

STRETCH_ROWS = 250
STRETCHES = 40  # of one page; a list that has not filled its page by then offers to go on


class Unasked(Struct, frozen=True, kw_only=True):
    request_id: str
    at: datetime  # when it was asked
    status: Status
    requester: str
    workflow: str | None
    tool: str
    target: str | None
    args: Json  # short and masked
    grounds: tuple[Justification, ...]


class UnaskedPage(Struct, frozen=True):
    items: list[Unasked]  # newest first
    next: str | None  # even an empty page may have one


class UnaskedRequests:
    def __init__(self, database: Database, rights: Rights, recall: Recall) -> None:
        self._database = database
        self._rights = rights
        self._recall = recall

    async def page(
        self, reviewer: str, limit: int = 50, after: str | None = None, key: bytes | None = None
    ) -> UnaskedPage:
        """With a key, only those of that pattern. A reviewer gets none on a route that no longer names them."""
        routes = None if reviewer == EVERYONE else self._rights.config.first_stages(reviewer)
        patterns = [pattern.entry for pattern in await self._recall.patterns([key])] if key else []
        words = [] if reviewer == EVERYONE else [reviewer.casefold()]
        items: list[Unasked] = []
        for _ in range(STRETCHES):
            requests, after = await request_history.learned_stretch(self._database, after, STRETCH_ROWS, routes, words)
            for request in requests:
                theirs = (
                    justification for justification in request.grounds if reviewer in (justification.reviewer, EVERYONE)
                )
                if any(
                    all(_rests_on(pattern, justification, request) for pattern in patterns) for justification in theirs
                ):
                    if len(items) == limit:
                        return UnaskedPage(items, items[-1].request_id)
                    items.append(_listed(request))
            if after is None:
                break
        return UnaskedPage(items, after)


def _rests_on(pattern: PatternEntry, justification: Justification, request: Request) -> bool:
    """Release 0.1.0 recorded only a pattern's name."""
    if justification.pattern_ids:
        return id_of(pattern.key) in justification.pattern_ids
    return (justification.pattern, request.requester) == (pattern.name, pattern.requester)


def _listed(request: Request) -> Unasked:
    return Unasked(
        request_id=request.id,
        at=request.created_at,
        status=request.status,
        requester=request.requester,
        workflow=request.workflow,
        tool=request.brief.tool,
        target=request.brief.target,
        args=request.brief.args,
        grounds=request.grounds,
    )
