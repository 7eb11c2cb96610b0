"""Finds what waits for a reviewer, and posts a request's card again where they ask for it."""

from collections.abc import Iterable

from msgspec.structs import replace

from sayso_gate.engine.read import Reader
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.model.change import Change
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.stages import add_card
from sayso_gate.rules.views import requester_view
from sayso_storage.db.database import Database

MOST_COPIES = 10  # of one revision in one chat; each has to be redrawn, within the chat's rate limit

_PAGE = 50


class Reposting:
    def __init__(self, database: Database, rights: Rights, requests: Requests, reader: Reader) -> None:
        self._rights = rights
        self._requests = requests
        self._reader = reader
        self._sharing = Sharing(database, requests)

    async def waiting_for(self, reviewer: str, most: int) -> list[list[Request]]:
        """The newest requests that the reviewer may answer and has not, in a list for each card."""
        found: dict[tuple[str, str], list[Request]] = {}
        after = None
        while len(found) < most:
            requests, after = await self._reader.page(Caller("reviewer", reviewer), [Status.PENDING], _PAGE, after)
            for request in requests:
                card = (request.batch or request.id, request.route)
                if card not in found and self._waits_for(reviewer, request):
                    beside = await self._sharing.waiting_beside(request)
                    found[card] = [each for each in beside if self._waits_for(reviewer, each)] or [request]
            if after is None:
                break
        return list(found.values())[:most]

    async def repost(self, request_ids: Iterable[str], reviewer: str, channel: str, chat: str) -> None:
        """Give each request one more card. Items of one batch share it."""

        def repost(context: Context, request: Request) -> Change | None:
            stage = context.config.route(request.route).first_stage_of(reviewer)
            if stage is None or not self._waits_for(reviewer, request):
                return None
            place = (request.revision, channel, chat)
            if sum((card.revision, card.channel, card.chat) == place for card in request.cards) >= MOST_COPIES:
                return None
            change = add_card(context, request, stage, channel, chat, reviewer=reviewer)
            never_folded = (replace(job, payload=job.payload | {"asked_for": True}) for job in change.jobs)
            return replace(change, jobs=tuple(never_folded))

        await self._requests.apply_each(request_ids, repost)

    def _waits_for(self, reviewer: str, request: Request) -> bool:
        return reviewer in requester_view(request, self._rights.config).waiting_for
