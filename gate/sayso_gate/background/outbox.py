"""Delivers the outbox at least once. Each lane has a task of its own, so one slow chat never holds up another."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta

from sayso_gate.background.leases import Leases
from sayso_gate.background.loops import in_background, repeat
from sayso_gate.chats.channel import TryAgain, Undeliverable
from sayso_gate.core import Core
from sayso_gate.log_context import about
from sayso_storage import outbox
from sayso_storage.errors import DatabaseUnavailable
from sayso_storage.records import Job

POLL_SECONDS = 1
LAST_DELIVERY_SECONDS = 1
LONGEST_BACKOFF_SECONDS = 60
MOST_ATTEMPTS = 1500  # about a day

Deliver = Callable[[Job], Awaitable[None]]

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, core: Core, couriers: Mapping[str, Deliver]) -> None:
        self._core = core
        self._couriers = couriers
        self._leases = Leases(core.database)
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._closing = False

    @asynccontextmanager
    async def delivering(self) -> AsyncIterator[None]:
        """At its end, deliveries under way get a moment to finish: one that is cut off has to be sent again."""
        try:
            async with in_background(repeat(self._start_due_lanes)):
                yield
        finally:
            self._closing = True
            if self._busy:
                _, late = await asyncio.wait(self._busy.values(), timeout=LAST_DELIVERY_SECONDS)
                for task in late:
                    task.cancel()
                await asyncio.gather(*late, return_exceptions=True)

    async def _start_due_lanes(self) -> None:
        self._core.jobs_queued.clear()
        for lane in await outbox.due_lanes(self._core.database, self._core.clock.now()):
            if lane not in self._busy:
                self._busy[lane] = asyncio.create_task(self._serve(lane))
        await self._core.clock.sleep(POLL_SECONDS, self._core.jobs_queued)

    async def _serve(self, lane: str) -> None:
        try:
            if await self._leases.run(f"lane:{lane}", lambda: self._drain(lane)):
                self._core.jobs_queued.set()  # a job may have come in while the lease was being released
        except DatabaseUnavailable as error:
            log.debug("deliveries to %s wait: %s", lane, error)
        except Exception:
            log.exception("deliveries to %s failed", lane)
        finally:
            del self._busy[lane]

    async def _drain(self, lane: str) -> None:
        flow = ""
        while not self._closing and (
            job := await outbox.next_job(self._core.database, lane, flow, self._core.clock.now())
        ):
            flow = job.flow
            with about(job.payload.get("request_id")):
                await self._deliver(job)

    async def _deliver(self, job: Job) -> None:
        try:
            await self._couriers[job.kind](job)
        except DatabaseUnavailable:
            raise
        except Undeliverable as error:
            log.warning("cannot deliver to %s: %s", job.lane, error)
        except TryAgain as error:
            log.info("will try %s again: %s", job.lane, error)
            return await self._retry(job, str(error), error.after)
        except Exception as error:
            log.exception("delivery to %s failed unexpectedly", job.lane)
            return await self._retry(job, type(error).__name__, None)
        return await outbox.finish(self._core.database, job)

    async def _retry(self, job: Job, failure: str, after: float | None) -> None:
        if job.attempts >= MOST_ATTEMPTS:
            log.warning("giving up on a delivery to %s: %s", job.lane, failure)
            return await outbox.finish(self._core.database, job)
        backoff = min(2**job.attempts, LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        until = self._core.clock.now() + timedelta(seconds=after or backoff)
        attempts = job.attempts + (after is None)  # being told to slow down is no failure
        return await outbox.postpone(self._core.database, job, until=until, attempts=attempts, failure=failure)
