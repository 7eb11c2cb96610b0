"""Fires the timers of requests that nobody else touches, so that they escalate and expire on time.

A timer is only the `due_at` of its request, so none is lost in a crash. Every replica fires them, and the commit lets
one win. A timer that fails is set aside for a while, or it would stay at the head of the queue and hold up the rest.
"""

import asyncio
import logging
from datetime import datetime, timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.log_context import about
from sayso_gate.engine.requests import Requests
from sayso_gate.model.errors import Busy, Outdated
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable
from sayso_storage.requests import search

SET_ASIDE_FOR = timedelta(minutes=1)
POLL_SECONDS = 1
TIMERS_AT_ONCE = 100

log = logging.getLogger(__name__)


class Timers:
    def __init__(self, database: Database, requests: Requests, clock: Clock) -> None:
        self._database = database
        self._requests = requests
        self._clock = clock
        self._set_aside: dict[str, datetime] = {}  # requests whose timer has failed, and when

    async def keep_firing(self) -> None:
        """Fire what is due, or sleep until something is."""
        async with self._clock.then_sleep(POLL_SECONDS) as sleep:
            self._set_aside = {
                each: at for each, at in self._set_aside.items() if not self._clock.has_passed(SET_ASIDE_FOR, at)
            }
            timers = await search.next_timers(self._database, TIMERS_AT_ONCE, but=self._set_aside)
            now = self._clock.now()
            await asyncio.gather(*(self._fire(request_id) for request_id, due_at in timers if due_at <= now))
            if timers:
                sleep.seconds = min(sleep.seconds, (timers[0][1] - now).total_seconds())

    async def _fire(self, request_id: str) -> None:
        try:
            await self._requests.apply(request_id, lambda *_: None)  # every change starts by firing a timer that is due
        except (DatabaseUnavailable, Outdated):
            raise
        except Exception as error:
            self._set_aside[request_id] = self._clock.now()
            if not isinstance(error, Busy):
                raise
            with about(request_id):
                log.warning("a timer cannot fire: %s", error)
