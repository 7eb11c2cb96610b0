"""The sealed trail, a page at a time.

It goes by position and not by id. A seal gives out positions with no gaps, under a lock and in one commit, so no event
can turn up behind a reader.
"""

import asyncio
from contextlib import aclosing, suppress
from time import monotonic

import msgspec

from sayso_gate.engine.epochs import Epochs
from sayso_gate.engine.rights import Rights
from sayso_gate.features.audit.export import row_of
from sayso_gate.model.errors import Conflict
from sayso_gate.model.json import Json
from sayso_gate.rules.config import Caller
from sayso_storage.audit.snapshot import UnreadableEvent, snapshot
from sayso_storage.db.database import STATEMENT_SECONDS, Database

LONGEST_PAGE = 1000
PAGE_BYTES = 2**20


class EventPage(msgspec.Struct):
    items: list[Json]
    next: int  # the `after` of the next page


async def read_page(database: Database, after: int, limit: int = LONGEST_PAGE) -> EventPage:
    """At most `PAGE_BYTES` of rows, unless the first alone is larger. Empty only at the head."""
    items: list[Json] = []
    room = PAGE_BYTES
    async with snapshot(database, STATEMENT_SECONDS) as trail:
        if after > (head := await trail.head()):
            raise Conflict(
                "beyond_head",
                f"The trail ends at position {head}, before {after}. "
                "If its database was restored, read on from a position that the backup held.",
            )
        try:
            async with aclosing(trail.events_by_position(after, head)) as events:
                async for event in events:
                    row = row_of(event)
                    room -= len(msgspec.json.encode(row)) + 1
                    if items and room < 0:
                        break
                    items.append(row)
                    if len(items) == limit:
                        break
        except UnreadableEvent as error:
            if not items:  # otherwise the next page begins with it
                fix = f"To pass over it, read on after position {error.position}."
                raise Conflict("unreadable_event", f"{error} {fix}") from None
    return EventPage(items, items[-1]["position"] if items else after)


class Feed:
    """Holds auditors' calls until there is an event for them. The sealer tells it where the head is."""

    def __init__(self, database: Database, rights: Rights, epochs: Epochs) -> None:
        self._database = database
        self._rights = rights
        self._epochs = epochs
        self._head = 0
        self._moved = asyncio.Event()
        self._closing = False

    async def wait(self, caller: Caller, after: int, limit: int, seconds: float) -> EventPage:
        ends = monotonic() + seconds
        while True:
            moved = self._moved  # taken before the read, so that a seal during it is not missed
            page = await read_page(self._database, after, limit)
            # After the read, so that nothing sealed since a revocation gets out. That is an event, so it ends a wait.
            await self._epochs.confirm()
            self._rights.config.require(caller)
            if page.items or self._closing or monotonic() >= ends:
                return page
            with suppress(TimeoutError):
                await asyncio.wait_for(moved.wait(), ends - monotonic())

    def note_head(self, position: int) -> None:
        if position != self._head:
            self._head = position
            self._wake()

    def close(self) -> None:
        """End every wait, so that readers move to another replica or come back after the restart."""
        self._closing = True
        self._wake()

    def _wake(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
