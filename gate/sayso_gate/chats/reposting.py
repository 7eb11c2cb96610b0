"""Finds what waits for a reviewer, and posts a request's card again where they ask for it."""

from msgspec.structs import replace

from sayso_gate import reading
from sayso_gate.config import Caller
from sayso_gate.core import Core
from sayso_gate.lifecycle import amend
from sayso_gate.steps.context import Context, record
from sayso_gate.views import requester_view
from sayso_storage.records import CardSlot, Change, Request, Status

MOST_COPIES = 10  # of one revision in one chat; each has to be redrawn, within the chat's rate limit

_PAGE = 50


async def waiting_for(core: Core, reviewer: str, most: int) -> list[Request]:
    """The newest requests that the reviewer may answer and has not."""
    found: list[Request] = []
    after = None
    while len(found) < most:
        requests, after = await reading.page(core, Caller("reviewer", reviewer), [Status.PENDING], _PAGE, after)
        found += (request for request in requests if reviewer in requester_view(request, core.config).waiting_for)
        if after is None:
            break
    return found[:most]


async def repost(core: Core, request_id: str, reviewer: str, channel: str, chat: str) -> None:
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
        return record(context, request, after, "card_reposted", reviewer=reviewer, channel=channel)

    await core.apply(request_id, add_card)
