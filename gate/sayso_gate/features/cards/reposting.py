"""Finds what waits for a reviewer, and posts a request's card again where they ask for it."""

from msgspec.structs import replace

from sayso_gate.engine.read import Reader
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.model.change import Change
from sayso_gate.model.lifecycle import amend
from sayso_gate.model.request import CardSlot, Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.context import Context, record
from sayso_gate.rules.views import requester_view

MOST_COPIES = 10  # of one revision in one chat; each has to be redrawn, within the chat's rate limit

_PAGE = 50


class Reposting:
    def __init__(self, rights: Rights, requests: Requests, reader: Reader) -> None:
        self._rights = rights
        self._requests = requests
        self._reader = reader

    async def waiting_for(self, reviewer: str, most: int) -> list[Request]:
        """The newest requests that the reviewer may answer and has not."""
        found: list[Request] = []
        after = None
        while len(found) < most:
            requests, after = await self._reader.page(Caller("reviewer", reviewer), [Status.PENDING], _PAGE, after)
            found += (
                request for request in requests if reviewer in requester_view(request, self._rights.config).waiting_for
            )
            if after is None:
                break
        return found[:most]

    async def repost(self, request_id: str, reviewer: str, channel: str, chat: str) -> None:
        """Give the request one more card, which is delivered, checked and redrawn like any other."""

        def add_card(context: Context, request: Request) -> Change | None:
            stage = context.config.route(request.route).first_stage_of(reviewer)
            if stage is None or reviewer not in requester_view(request, context.config).waiting_for:
                return None
            place = (request.revision, channel, chat)
            if sum((card.revision, card.channel, card.chat) == place for card in request.cards) >= MOST_COPIES:
                return None
            card = CardSlot(revision=request.revision, digest=request.digest, stage=stage, channel=channel, chat=chat)
            after = amend(replace(request, cards=(*request.cards, card)))
            change = record(context, request, after, "card_reposted", reviewer=reviewer, channel=channel)
            never_folded = (replace(job, payload=job.payload | {"asked_for": True}) for job in change.jobs)
            return replace(change, jobs=tuple(never_folded))

        await self._requests.apply(request_id, add_card)
