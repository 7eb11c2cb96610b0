"""Delivers the outbox at least once. Each lane has a task of its own, so one slow chat never holds up another.

The table holds the truth. A job is deleted only once it is delivered or given up, so a crash repeats a delivery and
never loses one. A lease keeps each lane on one replica. A job that fails is tried again for about a day, unless its
handler raises `Undeliverable`.
"""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Iterable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.lane import Lane
from sayso_gate.engine.leases import Leases
from sayso_gate.engine.log_context import about
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.model.change import Job
from sayso_gate.model.errors import Outdated, TryAgain, Undeliverable
from sayso_storage import outbox
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

POLL_SECONDS = 1
LAST_DELIVERY_SECONDS = 1
LONGEST_BACKOFF_SECONDS = 60
MOST_ATTEMPTS = 1500  # about a day
MOST_UNFINISHED = 10  # in a row; about an hour
UNFINISHED_BY_CHANCE = 3  # so many are repeated at once: a restart cuts off innocent jobs too

Deliver = Callable[[Job], Awaitable[None]]

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, database: Database, leases: Leases, tasks: Supervisor, clock: Clock) -> None:
        self._database = database
        self._leases = leases
        self._tasks = tasks
        self._clock = clock
        self._handlers: Mapping[str, Deliver] = {}
        self._queued = asyncio.Event()
        self._overtakable: Container[str] = ()
        self._busy: dict[str, tuple[Lane, asyncio.Task[None]]] = {}
        self._closing = False

    def wake(self) -> None:
        """Say that jobs have been queued."""
        self._queued.set()

    async def enqueue(self, jobs: Iterable[Job]) -> None:
        """For jobs that belong to no transition."""
        await outbox.enqueue(self._database, jobs)
        self.wake()

    @asynccontextmanager
    async def delivering(
        self, handlers: Mapping[str, Deliver], overtakable: Container[str] = ()
    ) -> AsyncIterator[None]:
        """At its end, deliveries under way get a moment to finish: one that is cut off has to be sent again."""
        self._handlers, self._overtakable = handlers, overtakable
        try:
            async with self._tasks.running(outbox=self._start_due_lanes):
                yield
        finally:
            self._closing = True
            if self._busy:
                _, late = await asyncio.wait([task for _, task in self._busy.values()], timeout=LAST_DELIVERY_SECONDS)
                for task in late:
                    task.cancel()
                await asyncio.gather(*late, return_exceptions=True)

    async def _start_due_lanes(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS, self._queued):
            for name in await outbox.due_lanes(self._database, self._clock.now()):
                if name in self._busy:
                    self._busy[name][0].wake()
                else:
                    lane = Lane(self._database, self._clock, name, self._overtakable)
                    self._busy[name] = lane, asyncio.create_task(self._serve(lane))

    async def _serve(self, lane: Lane) -> None:
        try:
            if await self._leases.run(f"lane:{lane.name}", lambda: lane.drain(self._attempt, self._stopping)):
                self.wake()  # a job may have come in while the lease was being released
        except (DatabaseUnavailable, Outdated) as error:
            log.debug("deliveries to %s wait: %s", lane.name, error)
        except Exception:
            log.exception("deliveries to %s failed", lane.name)
        finally:
            del self._busy[lane.name]

    def _stopping(self) -> bool:
        return self._closing or self._tasks.paused

    async def _attempt(self, job: Job) -> None:
        with about(job.payload.get("request_id")):
            if await self._begin(job):
                await self._deliver(job)

    async def _begin(self, job: Job) -> bool:
        """An attempt counts before it starts, so that a job that brings the gate down is put off, then given up."""
        if job.unfinished >= MOST_UNFINISHED:
            log.warning("giving up on a delivery to %s: none of its last %d attempts ended", job.lane, job.unfinished)
            await outbox.finish(self._database, job)
            return False
        pause = 0 if job.unfinished < UNFINISHED_BY_CHANCE else 4 * 2**job.unfinished
        await outbox.begin(self._database, job, self._clock.now(), timedelta(seconds=pause))
        return True

    async def _deliver(self, job: Job) -> None:
        try:
            await self._handlers[job.kind](job)
        except (DatabaseUnavailable, Outdated):
            raise
        except Undeliverable as error:
            log.warning("cannot deliver to %s: %s", job.lane, error)
        except TryAgain as error:
            # A warning at the first, second, fourth, eighth… failure, so that a long outage does not flood the log.
            level = logging.WARNING if (job.attempts + 1).bit_count() == 1 else logging.INFO
            log.log(level, "will try %s again: %s", job.lane, error)
            return await self._retry(job, str(error), error.after)
        except Exception as error:
            log.exception("delivery to %s failed unexpectedly", job.lane)
            return await self._retry(job, type(error).__name__, None)
        return await outbox.finish(self._database, job)

    async def _retry(self, job: Job, failure: str, after: float | None) -> None:
        if job.attempts >= MOST_ATTEMPTS:
            log.warning("giving up on a delivery to %s: %s", job.lane, failure)
            return await outbox.finish(self._database, job)
        backoff = min(2**job.attempts, LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        pause = timedelta(seconds=after or backoff)
        attempts = job.attempts + (after is None)  # being told to slow down is no failure
        return await outbox.postpone(self._database, job, self._clock.now(), pause, attempts=attempts, failure=failure)
