"""Keeps one requester from flooding a chat: past ten open cards, the rest are folded into one message.

The database holds the truth. Each of a requester's cards in a chat has a place there, and is either open or folded. The
fold's message only counts the folded ones, which get their cards in order as open ones close. Folding changes nothing
else: a folded request keeps its deadline, and can be answered in the inbox.

The outbox runs the jobs of one chat on one replica at a time, and retries a failed one. If the chat refuses the fold's
message for good, every card is unfolded, so that each is delivered or escalates by itself.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.cards.channel import Channel, Notice, NoticeButton
from sayso_gate.features.cards.items import Item, Items
from sayso_gate.features.cards.notice_buttons import FoldButton, FoldCommand, sign_fold_button
from sayso_gate.features.cards.sharing import Sharing
from sayso_gate.features.cards.troubles import LASTING_AFTER, Troubles
from sayso_gate.model.change import Job
from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_gate.model.gist import gist
from sayso_gate.model.keys import Keys
from sayso_gate.model.request import Trouble
from sayso_gate.rules.transitions.context import card_flow, card_job, card_job_in
from sayso_storage import outbox
from sayso_storage.chats import Message
from sayso_storage.db.database import Database
from sayso_storage.folds import Fold, Folds, FoldScope, Place

FOLD_JOB = "fold"
MOST_OPEN_CARDS = 10


class Folding:
    def __init__(
        self, database: Database, rights: Rights, requests: Requests, keys: Keys, channels: Mapping[str, Channel]
    ) -> None:
        self._database = database
        self._folds = Folds(database)
        self._sharing = Sharing(database, requests)
        self._rights = rights
        self._requests = requests
        self._troubles = Troubles(requests)
        self._keys = keys
        self._channels = channels

    async def folds_away(self, items: Items) -> bool:
        """Fold a card that is about to be posted, if there is no room for it."""
        scope, place = _locate(items.waiting[0])
        folded = await self._folds.fold_if_crowded(scope, place, MOST_OPEN_CARDS)
        if folded:  # behind the requester's other new cards, so that one redraw counts them all
            await self._queue(scope, new=True)
        return folded

    async def opened(self, items: Items) -> None:
        """The card is in the chat. A shared card has one place, under the first item that waits."""
        scope, place = _locate(items.waiting[0])
        await self._folds.keep_open(scope, place)
        await self._vacate(scope, [item for item in items.all if not item.is_live])

    async def changed(self, items: Items) -> None:
        """For a shared card that is not in the chat yet. If it was folded under an item that is over, it asks anew."""
        scope, _ = _locate(items.waiting[0])
        over = [item for item in items.all if not item.is_live]
        if await self._folds.any_folded(scope, [item.request.id for item in over]):
            await outbox.enqueue(self._database, [card_job(*items.waiting[0], new=True)])
        await self._vacate(scope, over)

    async def closed(self, items: Items) -> None:
        """The card is over, or refused. A request keeps its place if it has another in that chat."""
        scope, _ = _locate(items.lead)
        await self._vacate(scope, [item for item in items.all if not _has_another_card(item)])

    async def _vacate(self, scope: FoldScope, items: Sequence[Item]) -> None:
        if items:
            await self._folds.vacate(scope, [item.request.id for item in items])
        await self._queue(scope, new=False)

    async def deliver(self, job: Job) -> None:
        """Give out the room that there is, and bring the message into line with what is still folded."""
        fold = await self._folds.of_scope(msgspec.convert(job.payload, FoldScope))
        if fold is None:
            return
        room = max(MOST_OPEN_CARDS - await self._folds.count_open(fold.scope), 0)
        folded = await self._folds.folded(fold.scope)
        await unfold(self._folds, fold.scope, folded[:room])
        try:
            await self._draw(job, fold, folded[room:])
        except Undeliverable:  # each card then finds out for itself, and escalates if it is refused too
            await unfold(self._folds, fold.scope, folded[room:])
            await self._folds.close(fold)
            raise

    async def _queue(self, scope: FoldScope, *, new: bool) -> None:
        lane, flow = f"{scope.channel}:{scope.chat}", card_flow(scope.requester, new=new)
        job = Job(kind=FOLD_JOB, lane=lane, flow=flow, payload=msgspec.to_builtins(scope))
        await self._folds.queue_if_folding(scope, job)

    async def _draw(self, job: Job, fold: Fold, folded: Sequence[Place]) -> None:
        channel = self._channels.get(fold.scope.channel)
        if channel is None:
            raise Undeliverable(f"[{fold.scope.channel}] is no longer configured")
        if not folded:
            if fold.message:
                await channel.update_notice(fold.message, Notice("📚 Nothing is folded here now", _whose(fold)))
            await self._folds.close(fold)
            return
        waiting = await self._sharing.count_waiting(_cards(folded))
        if (waiting, folded[-1].position) != (fold.shown_count, fold.shown_up_to):
            await self._count(job, channel, fold, folded, waiting)

    async def _count(self, job: Job, channel: Channel, fold: Fold, folded: Sequence[Place], waiting: int) -> None:
        """A folded request counts as delivered, unless a lasting fault keeps the chat from hearing of it."""
        new = _cards([place for place in folded if place.position > fold.shown_up_to])
        unheard_of = [item.key for item in await self._sharing.waiting_on(new)] if job.attempts else []
        try:
            message = await _show(channel, fold, await self._notice(fold, folded, waiting))
        except TryAgain as error:
            if error.after is None and job.attempts + 1 >= LASTING_AFTER:
                await self._troubles.failed(job, channel, unheard_of, str(error))
            raise
        await self._folds.mark_shown(fold, message, waiting, folded[-1].position)
        await self._troubles.note(unheard_of, None)

    async def _notice(self, fold: Fold, folded: Sequence[Place], count: int) -> Notice:
        cards = min(len(folded), MOST_OPEN_CARDS)
        labels = {FoldCommand.SHOW: f"Show {cards}", FoldCommand.REJECT: f"Reject all {count}"}
        buttons = tuple(
            NoticeButton(label, sign_fold_button(FoldButton(command, fold.id, folded[-1].position), self._keys))
            for command, label in labels.items()
        )
        title = "📚 1 more request is waiting" if count == 1 else f"📚 {count} more requests are waiting"
        text = "Each gets its card as others close. Rejecting here leaves the open cards as they are."
        newest = await self._requests.store.outline(folded[-1].request_id)
        sample = [f"Newest: {gist(self._rights.short(newest))}"] if newest else []
        return Notice(title, (*sample, *_whose(fold)), buttons, text)


async def unfold(folds: Folds, scope: FoldScope, places: Sequence[Place]) -> None:
    if places:
        lane = f"{scope.channel}:{scope.chat}"
        jobs = [card_job_in(lane, scope.requester, place.request_id, place.slot, new=True) for place in places]
        await folds.unfold(scope, jobs)


async def _show(channel: Channel, fold: Fold, notice: Notice) -> Message:
    if fold.message:
        with suppress(Undeliverable):  # someone has deleted it, or the chat has moved
            await channel.update_notice(fold.message, notice)
            return fold.message
    return await channel.notify(fold.scope.chat, notice)


def _whose(fold: Fold) -> tuple[str]:
    return (f"From {fold.scope.requester}",)


def _cards(places: Sequence[Place]) -> list[tuple[str, int]]:
    return [(place.request_id, place.slot) for place in places]


def _has_another_card(item: Item) -> bool:
    others = (Item(item.request, slot) for slot in range(len(item.request.cards)) if slot != item.slot)
    return any(
        other.is_live and other.card.trouble is not Trouble.ABANDONED and other.card.address == item.card.address
        for other in others
    )


def _locate(item: Item) -> tuple[FoldScope, Place]:
    return FoldScope(*item.card.address, item.request.requester), Place(*item.key, item.card.digest)
