"""Checks that whoever pressed a button is a reviewer who may answer that very card, and audits refusals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.refusals import Refusals
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.batch_answers import entitled_items
from sayso_gate.features.cards.redrawing import moved_key
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.model.errors import Forbidden, Refusal
from sayso_gate.model.request import Request
from sayso_gate.rules.transitions.context import card_job
from sayso_storage.chats import CardMessage, CardMessages, ChannelMemory, Message
from sayso_storage.db.database import Database


class Pressers:
    def __init__(
        self,
        database: Database,
        rights: Rights,
        epochs: Epochs,
        requests: Requests,
        refusals: Refusals,
        outbox: Outbox,
        channel: str,
    ) -> None:
        self._rights = rights
        self._epochs = epochs
        self._refusals = refusals
        self._outbox = outbox
        self._channel = channel
        self._messages = CardMessages(database, channel)
        self._sharing = Sharing(database, requests)
        self._memory = ChannelMemory(database, channel)

    def reviewer(self, user_id: str) -> str:
        reviewer = self._rights.config.reviewer_in_chat(self._channel, user_id)
        if reviewer is None:
            raise Forbidden("not_reviewer", f"You are not a reviewer. Your id here is {user_id}.")
        return reviewer

    async def authorize(
        self, user_id: str, message: Message, request: Request, slot: int, *, whole: bool
    ) -> tuple[str, CardMessage]:
        """The entitled reviewer, and the card that they pressed. `whole`: only a complete card has that button."""
        reviewer = self.reviewer(user_id)
        entitled_items(self._rights.context(), await self._sharing.items_with(request, slot), reviewer)
        shown = await self._messages.find(message) or await self._adopt(user_id, message, request, slot, whole)
        if shown is None or (shown.request_id, shown.slot) != (request.id, slot):
            raise Forbidden("wrong_card", "This button belongs to another card.")
        return reviewer, shown

    @asynccontextmanager
    async def auditing(self, user_id: str, request: Request | None) -> AsyncIterator[None]:
        await self._epochs.confirm()  # who is a reviewer is judged by the rights in force
        try:
            yield
        except Refusal as refusal:
            await self.refuse(user_id, refusal, request.id if request else None)
            raise

    async def refuse(self, user_id: str, refusal: Refusal, request_id: str | None = None) -> None:
        """Audit a refusal."""
        reviewer = self._rights.config.reviewer_in_chat(self._channel, user_id)
        await self._refusals.record(request_id, refusal, reviewer=reviewer, channel=self._channel, platform_id=user_id)

    async def _adopt(
        self, user_id: str, message: Message, request: Request, slot: int, whole: bool
    ) -> CardMessage | None:
        """Learn of a message whose post was never confirmed, so that it works and is updated like any other."""
        card = request.cards[slot]
        siblings = await self._messages.of_card(request.id, slot)
        addressed = card.chat.partition("/")[0]
        chats = {
            addressed,
            await self._memory.get(moved_key(addressed)),
            *(sibling.message.chat for sibling in siblings),
        }
        if card.channel != self._channel or not (message.chat in chats or user_id == card.chat):
            return None
        complete = whole or any(sibling.complete for sibling in siblings)
        await self._messages.confirm(CardMessage(request.id, slot, message, complete, shown_version=0))
        adopted = await self._messages.find(message)
        if adopted:
            await self._outbox.enqueue([card_job(request, slot)])
        return adopted
