"""Puts the items of a batch on one card, if they ask on the same route and in the same chat.

Each item stays an ordinary request, with its own card slot and its own jobs. The table `shared_cards` holds the truth
about which items share a message. The first job to run gathers the other items, and takes over their jobs. The outbox
runs the jobs of one chat on one replica at a time, so no two jobs gather the same item.

A shared card answers only for the revisions that it showed. If an item changes, those that still wait get a new card.
An item that arrives too late to be gathered gets another card. After a crash, the job runs again and finds the stored
group.
"""

import asyncio
from collections.abc import Iterable, Sequence

from sayso_gate.engine.requests import Requests
from sayso_gate.features.cards.items import Item, Items
from sayso_gate.model.batch import item_ids
from sayso_gate.model.change import Change, Job
from sayso_gate.model.request import CardSlot, Request, Status
from sayso_gate.rules.transitions.context import Context
from sayso_gate.rules.transitions.stages import add_card
from sayso_storage import outbox, shared_cards
from sayso_storage.db.database import Database

# Items escalate in commits of their own, a moment apart. One that is later than this gets another card.
LOOKS_FOR_STRAGGLERS = 10
SECONDS_BETWEEN_LOOKS = 0.2


class Sharing:
    def __init__(self, database: Database, requests: Requests) -> None:
        self._database = database
        self._requests = requests

    async def items_with(self, request: Request, slot: int) -> Items:
        """All that are on this card, as outlines."""
        keys = await shared_cards.sharing(self._database, request.id, slot) if request.batch else []
        if len(keys) < 2:
            return Items((Item(request, slot),))
        return _items(keys, await self._requests.outlines(dict(keys)))

    async def waiting_on(self, cards: Iterable[tuple[str, int]]) -> list[Item]:
        """The requests that wait on these cards, each of which is a request's id and a slot."""
        slots = dict(cards)
        shared = (self.items_with(request, slots[request.id]) for request in await self._requests.outlines(slots))
        return [item for items in await asyncio.gather(*shared) for item in items.waiting]

    async def count_waiting(self, cards: Sequence[tuple[str, int]]) -> int:
        """As many as `waiting_on` finds, for cards that wait. It reads no request, since a flood may fold thousands."""
        return len(cards) + await shared_cards.count_others_pending(self._database, cards)

    async def for_job(self, job: Job, request: Request) -> Items:
        """The whole items that a job is about. It takes over the like jobs of all of them, so they cost one call."""
        item = Item(request, job.payload["slot"])
        keys = await shared_cards.sharing(self._database, *item.key) if request.batch else []
        if request.batch and not keys and item.is_live:
            keys = await self._gather(item)
        if len(keys) < 2:
            return Items((item,))
        alike = [job.payload | {"request_id": request_id, "slot": slot} for request_id, slot in keys]
        await outbox.take_over(self._database, job, alike)  # before the read, which then covers what they were for
        items = _items(keys, await self._requests.get_each(dict(keys)))
        await self._renew(items)
        return items

    async def waiting_beside(self, request: Request) -> list[Request]:
        """The pending items of its batch on its route, itself included, as outlines."""
        if not request.batch:
            return [request]
        siblings = await self._requests.outlines(item_ids(request.batch))
        return [each for each in siblings if each.status is Status.PENDING and each.route == request.route]

    async def _gather(self, item: Item) -> list[tuple[str, int]]:
        for slot, card in enumerate(item.request.cards):
            if card.address == item.card.address and card.revision != item.card.revision:
                await self._renew(await self.items_with(item.request, slot))
        for _ in range(LOOKS_FOR_STRAGGLERS):
            waiting = await self.waiting_beside(item.request)
            placed = await shared_cards.placed(self._database, [request.id for request in waiting])
            slots = {request.id: _unplaced_slot(request, item.card, placed) for request in waiting}
            if None not in slots.values():
                break
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        if slots.get(item.request.id) is None:  # it has moved on meanwhile, perhaps to another route
            slots = {}
        keys = [(request_id, slot) for request_id, slot in (slots | dict([item.key])).items() if slot is not None]
        await shared_cards.share(self._database, keys)
        return keys

    async def _renew(self, items: Items) -> None:
        """Those that still wait on an outdated card get a new one."""
        slots = dict(item.key for item in items.all if item.is_live) if items.are_outdated else {}

        def renew(context: Context, request: Request) -> Change | None:
            item = Item(request, slots[request.id])
            if not item.is_live or any(card.address == item.card.address for card in request.cards[item.slot + 1 :]):
                return None
            return add_card(context, request, item.card.stage, *item.card.address)

        await self._requests.apply_each(slots, renew)


def _items(keys: Sequence[tuple[str, int]], requests: Iterable[Request]) -> Items:
    slots = dict(keys)
    return Items(tuple(Item(request, slots[request.id]) for request in requests))


def _unplaced_slot(request: Request, like: CardSlot, placed: set[tuple[str, int]]) -> int | None:
    for slot, card in enumerate(request.cards):
        if card.address == like.address and card.revision == request.revision and (request.id, slot) not in placed:
            return slot
    return None
