"""Notices that Postgres is away, so that calls fail at once, and notices that it is back.

It sends nothing while calls succeed. A call that fails or stalls makes it probe, which tells a slow query from silence.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

TICK_SECONDS = 0.25
STALLED_SECONDS = 0.5
PROBE_TICKS = 8

log = logging.getLogger(__name__)


class Breaker:
    def __init__(
        self, probe: Callable[[], Awaitable[bool]], oldest_call: Callable[[], float], on_trip: Callable[[], None]
    ) -> None:
        self._probe = probe
        self._oldest_call = oldest_call  # in seconds
        self._on_trip = on_trip
        self.tripped = False
        self.last_call_failed = False
        self.answers = 0

    async def watch(self) -> NoReturn:
        while True:
            answers = self.answers
            await asyncio.sleep(TICK_SECONDS)
            if self.last_call_failed or self._oldest_call() > STALLED_SECONDS:
                self.last_call_failed = False
                if self.answers == answers and not await self._reachable() and self.answers == answers:
                    await self._wait_out()

    async def _wait_out(self) -> None:
        log.warning("The database is not answering. Calls are refused until it is back.")
        self.tripped = True
        self._on_trip()
        while not await self._reachable():  # noqa: ASYNC110
            await asyncio.sleep(TICK_SECONDS)
        self.tripped = False
        log.warning("The database is back.")

    async def _reachable(self) -> bool:
        probe = asyncio.ensure_future(self._probe())
        try:
            # Counted in ticks, so that time in which this process was busy or paused is not held against Postgres.
            for _ in range(PROBE_TICKS):
                await asyncio.wait([probe], timeout=TICK_SECONDS)
                if probe.done():
                    return probe.result()
            return False
        except Exception:  # if the watch ended here, a tripped breaker would stay so for good
            log.exception("the probe of the database failed")
            return False
        finally:
            probe.cancel()
