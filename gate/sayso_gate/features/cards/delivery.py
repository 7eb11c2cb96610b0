"""Brings a card into line with its request: posts it if it is missing, and redraws it if it is behind."""

import logging
from collections.abc import Mapping
from functools import partial

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel
from sayso_gate.features.cards.drawing import card_state, is_live
from sayso_gate.features.cards.folding import Folding
from sayso_gate.features.cards.troubles import Troubles
from sayso_gate.model.change import Job
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.request import Request, Trouble
from sayso_gate.rules.transitions.stages import is_asked, redirect_card
from sayso_storage.chats import CardMessage, CardMessages
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)


class CardDelivery:
    def __init__(
        self, database: Database, rights: Rights, requests: Requests, folding: Folding, channels: Mapping[str, Channel]
    ) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._folding = folding
        self._channels = channels
        self._troubles = Troubles(requests)

    async def __call__(self, job: Job) -> None:
        request, slot = await self._requests.get(job.payload["request_id"]), job.payload["slot"]
        if request is None:
            return
        card = request.cards[slot]
        channel = self._channels.get(card.channel)
        if channel is None:
            await self._troubles.note(request.id, slot, Trouble.ABANDONED, f"[{card.channel}] is no longer configured")
            await self._folding.closed(request, slot)
            return
        messages = CardMessages(self._database, card.channel)
        shown = await messages.of_card(request.id, slot)
        if not is_live(request, slot) or (card.trouble is Trouble.ABANDONED and not shown):
            await self._folding.closed(request, slot)
            if job.payload["new"] and not shown and self._has_news_of_a_call(request, slot):
                await self._post(channel, messages, request, job)
        elif shown:
            await self._folding.opened(request, slot)
        # A job to redraw a card never posts it, so that it jumps neither the queue nor the backoff.
        elif job.payload["new"]:
            await self._place(channel, messages, request, job)
        if card.trouble and any(copy.complete for copy in shown):  # a tap has shown that a doubtful post arrived
            await self._troubles.note(request.id, slot, None)
        for copy in shown:
            if copy.shown_version < request.version or job.payload["notice"]:
                await self._update(channel, messages, request, copy, job.payload["notice"])

    def _has_news_of_a_call(self, request: Request, slot: int) -> bool:
        """Such a card is never folded away. Its chat may be an approver's own, which the route need not name."""
        card, context = request.cards[slot], self._rights.context()
        has_news = request.outcome_is_unknown or (request.execution and request.execution.is_corrected)
        if not has_news or card.revision != request.revision:
            return False
        reviewer = context.config.reviewer_in_chat(card.channel, card.chat)
        return reviewer in request.decided_by or is_asked(context, request, slot)

    async def _place(self, channel: Channel, messages: CardMessages, request: Request, job: Job) -> None:
        slot, asked_for = job.payload["slot"], job.payload.get("asked_for")
        if not (asked_for or is_asked(self._rights.context(), request, slot)):
            await self._requests.apply(request.id, partial(redirect_card, slot=slot))
            await self._folding.closed(request, slot)
        elif asked_for or not await self._folding.folds_away(request, slot):
            await self._post(channel, messages, request, job)
        elif request.cards[slot].trouble:  # from now on the fold stands for it
            await self._troubles.note(request.id, slot, None)

    async def _post(self, channel: Channel, messages: CardMessages, request: Request, job: Job) -> None:
        slot = job.payload["slot"]
        await messages.expect(request.id, slot)
        try:
            posted = await channel.post(
                request.cards[slot].chat, await card_state(self._rights, request, slot, complete=True)
            )
        except Undeliverable as error:
            await messages.stop_expecting(request.id, slot)
            await self._troubles.note(request.id, slot, Trouble.ABANDONED, str(error))
            await self._folding.closed(request, slot)
            raise
        except TryAgain as error:
            if not error.in_doubt:
                await messages.stop_expecting(request.id, slot)
            if error.after is None:
                await self._troubles.failed(job, channel, [(request.id, slot)], str(error))
            raise
        except DatabaseUnavailable:
            raise
        except Exception as error:  # a fault of our own must escalate too; its text could quote the action
            await self._troubles.failed(job, channel, [(request.id, slot)], type(error).__name__)
            raise
        await messages.confirm(CardMessage(request.id, slot, posted.message, posted.complete, request.version))
        if is_live(request, slot):
            await self._folding.opened(request, slot)
        if not posted.complete:
            await self._troubles.note(request.id, slot, Trouble.STALLED, "the whole action could not be attached")
        elif request.cards[slot].trouble:
            await self._troubles.note(request.id, slot, None)

    async def _update(
        self, channel: Channel, messages: CardMessages, request: Request, copy: CardMessage, notice: str | None
    ) -> None:
        state = await card_state(self._rights, request, copy.slot, complete=copy.complete, notice=notice)
        try:
            await channel.update(copy.message, state)
        except Undeliverable as error:  # someone deleted the message, say; its other copies still need their update
            log.warning("cannot update a card of request %s: %s", request.id, error)
        await messages.mark_shown(copy.message, request.version)
