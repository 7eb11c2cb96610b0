"""Callers who wait for a request to be answered. They are woken by events; a pulse catches what those miss."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from sayso_gate.clock import Clock
from sayso_storage import request_search
from sayso_storage.database import Database
from sayso_storage.records import Request

PULSE_SECONDS = 1

Wakeup = asyncio.Future[Request | None]  # the answered request, or None for "read it again"


class Waiters:
    def __init__(self, database: Database, clock: Clock, follow_roster: Callable[[int], Awaitable[None]]) -> None:
        self._database = database
        self._clock = clock
        self._follow_roster = follow_roster  # rides on the pulse, so that it costs no query of its own
        self._waiting: dict[str, list[Wakeup]] = {}
        self._doubted: set[str] = set()
        self._commits_seen: int | None = 0
        self.closing = False

    @contextmanager
    def watch(self, request_id: str, seconds: float) -> Iterator[Wakeup]:
        loop = asyncio.get_running_loop()
        wakeup: Wakeup = loop.create_future()
        timer = loop.call_later(seconds, _resolve, wakeup, None)
        watchers = self._waiting.setdefault(request_id, [])
        watchers.append(wakeup)
        try:
            yield wakeup
        finally:
            timer.cancel()
            watchers.remove(wakeup)
            if not watchers:
                del self._waiting[request_id]

    def doubt(self, request_id: str) -> None:
        """Have the next pulse look at this request, even if nothing has been committed since the last."""
        self._doubted.add(request_id)

    def wake(self, request_id: str, answered: Request | None = None) -> None:
        for wakeup in self._waiting.get(request_id, ()):
            _resolve(wakeup, answered)

    def close(self) -> None:
        """End every wait, so that clients move to another replica or come back after the restart."""
        self.closing = True
        for request_id in self._waiting:
            self.wake(request_id)

    async def pulse(self) -> None:
        database_time, commits, roster_version = await request_search.pulse(self._database)
        self._clock.set(database_time)
        suspects = self._waiting if commits != self._commits_seen else self._waiting.keys() & self._doubted
        # A doubt raised during the query is for the next pulse, and if the query fails, that one looks at everything.
        self._doubted, self._commits_seen = set(), None
        if suspects:
            for request_id in await request_search.no_longer_pending(self._database, suspects):
                self.wake(request_id)
        self._commits_seen = commits
        await self._follow_roster(roster_version)
        await self._clock.sleep(PULSE_SECONDS)


def _resolve(wakeup: Wakeup, answered: Request | None) -> None:
    if not wakeup.done():
        wakeup.set_result(answered)
