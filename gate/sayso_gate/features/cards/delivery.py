"""Brings a card into line with its request: posts it if it is missing, and redraws it if it is behind.

The stored request holds the truth, and a chat message is only a view of it. A job names a card but not its content, so
it always draws the request as it is now, and may safely run late or twice.

A post is recorded as done only after the platform confirms it. If that reply is lost, the card may appear twice, and
both copies work. The outbox retries a passing failure. A lasting one is recorded on the request (see `troubles`), which
can then escalate to someone who can be reached. No failure here ever approves anything.
"""

import logging
from collections.abc import Mapping

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel
from sayso_gate.features.cards.drawing import card_state
from sayso_gate.features.cards.folding import Folding
from sayso_gate.features.cards.items import Item, Items
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.features.cards.troubles import Troubles
from sayso_gate.model.change import Job
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.request import Trouble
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
        self._sharing = Sharing(database, requests)
        self._troubles = Troubles(requests)

    async def __call__(self, job: Job) -> None:
        request = await self._requests.get(job.payload["request_id"])
        if request is None:
            return
        items, card = await self._sharing.for_job(job, request), request.cards[job.payload["slot"]]
        channel = self._channels.get(card.channel)
        if channel is None:
            await self._note(items, Trouble.ABANDONED, f"[{card.channel}] is no longer configured")
            await self._folding.closed(items)
            return
        messages = CardMessages(self._database, card.channel)
        shown = await messages.of_card(*items.lead.key)
        if not items.waiting or (items.waiting[0].card.trouble is Trouble.ABANDONED and not shown):
            await self._folding.closed(items)
            if job.payload["new"] and not shown and not items.are_many and self._has_news_of_a_call(items.lead):
                await self._post(channel, messages, items, job)
        elif shown:
            await self._folding.opened(items)
        # A job to redraw a card never posts it, so that it jumps neither the queue nor the backoff.
        elif job.payload["new"]:
            await self._place(channel, messages, items, job)
        elif items.are_many:
            await self._folding.changed(items)
        if any(copy.complete for copy in shown):  # a tap has shown that a doubtful post arrived
            await self._note(items, None)
        for copy in shown:
            if copy.shown_version < items.version or job.payload["notice"]:
                await self._update(channel, messages, items, copy, job.payload["notice"])

    def _has_news_of_a_call(self, item: Item) -> bool:
        """Such a card is never folded away. Its chat may be an approver's own, which the route need not name."""
        request, context = item.request, self._rights.context()
        has_news = request.outcome_is_unknown or (request.execution and request.execution.is_corrected)
        if not has_news or item.is_replaced:
            return False
        reviewer = context.config.reviewer_in_chat(item.card.channel, item.card.chat)
        return reviewer in request.decided_by or is_asked(context, *item)

    async def _place(self, channel: Channel, messages: CardMessages, items: Items, job: Job) -> None:
        asked_for = job.payload.get("asked_for")
        if not (asked_for or is_asked(self._rights.context(), *items.waiting[0])):
            slots = dict(item.key for item in items.waiting)
            await self._requests.apply_each(slots, lambda context, now: redirect_card(context, now, slots[now.id]))
            await self._folding.closed(items)
        elif asked_for or not await self._folding.folds_away(items):
            await self._post(channel, messages, items, job)
        else:  # from now on the fold stands for it
            await self._note(items, None)

    async def _post(self, channel: Channel, messages: CardMessages, items: Items, job: Job) -> None:
        lead, cards = items.lead, [item.key for item in items.all]
        await messages.expect(*lead.key)
        try:
            posted = await channel.post(lead.card.chat, await card_state(self._rights, items, complete=True))
        except Undeliverable as error:
            await messages.stop_expecting(*lead.key)
            await self._note(items, Trouble.ABANDONED, str(error))
            await self._folding.closed(items)
            raise
        except TryAgain as error:
            if not error.in_doubt:
                await messages.stop_expecting(*lead.key)
            if error.after is None:
                await self._troubles.failed(job, channel, cards, str(error))
            raise
        except DatabaseUnavailable:
            raise
        except Exception as error:  # a fault of our own must escalate too; its text could quote the action
            await self._troubles.failed(job, channel, cards, type(error).__name__)
            raise
        await messages.confirm(CardMessage(*lead.key, posted.message, posted.complete, items.version))
        if items.waiting:
            await self._folding.opened(items)
        if posted.complete:
            await self._note(items, None)
        else:
            await self._note(items, Trouble.STALLED, "the whole action could not be attached")

    async def _update(
        self, channel: Channel, messages: CardMessages, items: Items, copy: CardMessage, notice: str | None
    ) -> None:
        state = await card_state(self._rights, items, complete=copy.complete, notice=notice)
        try:
            await channel.update(copy.message, state)
        except Undeliverable as error:  # someone deleted the message, say; its other copies still need their update
            log.warning("cannot update a card of request %s: %s", copy.request_id, error)
        await messages.mark_shown(copy.message, items.version)

    async def _note(self, items: Items, trouble: Trouble | None, cause: str | None = None) -> None:
        await self._troubles.note([item.key for item in items.all if trouble or item.card.trouble], trouble, cause)
