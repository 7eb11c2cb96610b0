"""Callers who wait for a request to be answered. They are woken by events; a poll catches what those miss."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from time import time

from sayso_gate.engine.clock import Clock, to_last_beat
from sayso_gate.engine.rights import Rights
from sayso_gate.model.request import Request
from sayso_storage.db.database import Database
from sayso_storage.requests import search as request_search

POLL_SECONDS = 1
LONG_WAIT_SECONDS = 20  # these end on a beat, so that the renewals of thousands share their reads

Wakeup = asyncio.Future[Request | None]  # the answered request, or None for "read it again"


class Waiters:
    def __init__(self, database: Database, rights: Rights, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._rights = rights
        self._waiting: dict[str, list[Wakeup]] = {}
        self._to_recheck: set[str] = set()
        self._commits_seen: int | None = 0
        self.closing = False

    @contextmanager
    def watch(self, request_id: str, seconds: float) -> Iterator[Wakeup]:
        loop = asyncio.get_running_loop()
        wakeup: Wakeup = loop.create_future()
        timer = loop.call_later(
            to_last_beat(seconds) if seconds >= LONG_WAIT_SECONDS else seconds, _resolve, wakeup, None
        )
        watchers = self._waiting.setdefault(request_id, [])
        watchers.append(wakeup)
        try:
            yield wakeup
        finally:
            timer.cancel()
            watchers.remove(wakeup)
            if not watchers:
                del self._waiting[request_id]

    def recheck(self, request_id: str) -> None:
        """Have the next poll look at this request, even if nothing has been committed since the last."""
        self._to_recheck.add(request_id)

    def wake(self, request_id: str, answered: Request | None = None) -> None:
        for wakeup in self._waiting.get(request_id, ()):
            _resolve(wakeup, answered)

    def close(self) -> None:
        """End every wait, so that clients move to another replica or come back after the restart."""
        self.closing = True
        for request_id in self._waiting:
            self.wake(request_id)

    async def keep_polling(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self.poll()

    async def poll(self) -> None:
        asked_at = time()
        database_time, commits, roster_version = await request_search.poll(self._database)
        self._clock.set(database_time, asked_at)
        suspects = self._waiting if commits != self._commits_seen else self._waiting.keys() & self._to_recheck
        # A recheck asked for meanwhile is for the next poll. If the query fails, that one looks at everything.
        self._to_recheck, self._commits_seen = set(), None
        if suspects:
            for request_id in await request_search.no_longer_pending(self._database, suspects):
                self.wake(request_id)
        self._commits_seen = commits
        await self._rights.follow(roster_version)


def _resolve(wakeup: Wakeup, answered: Request | None) -> None:
    if not wakeup.done():
        wakeup.set_result(answered)
