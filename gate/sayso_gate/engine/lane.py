"""The order in which one destination gets its jobs: flows take turns, and each flow's oldest goes first."""

import asyncio
from collections.abc import Callable, Container, Coroutine

from sayso_gate.engine.clock import Clock
from sayso_gate.model.change import Job
from sayso_storage import outbox
from sayso_storage.db.database import Database

HEAD_START_SECONDS = 0.5
MOST_AT_ONCE = 64


class Lane:
    """One job at a time, unless its kind is among `overtakable` and it is slow. Then others start beside it.

    So callbacks to one host go in order while each is answered within `HEAD_START_SECONDS`.
    """

    def __init__(self, database: Database, clock: Clock, name: str, overtakable: Container[str]) -> None:
        self._database = database
        self._clock = clock
        self._overtakable = overtakable
        self._flow = ""
        self._under_way: dict[asyncio.Task[None], Job] = {}
        self._changed = asyncio.Event()
        self.name = name

    def wake(self) -> None:
        """Say that a job may have fallen due."""
        self._changed.set()

    async def drain(self, attempt: Callable[[Job], Coroutine[None, None, None]], stopping: Callable[[], bool]) -> None:
        """Returns when nothing is due or under way."""
        try:
            while True:
                self._changed.clear()
                if not stopping() and (job := await self._next()):
                    self._flow = job.flow
                    await self._start(job, attempt(job))
                elif self._under_way:
                    await self._changed.wait()
                else:
                    return
                for ended in [task for task in self._under_way if task.done()]:
                    del self._under_way[ended]
                    ended.result()
        finally:
            for task in self._under_way:
                task.cancel()
            await asyncio.gather(*self._under_way, return_exceptions=True)

    async def _start(self, job: Job, attempt: Coroutine[None, None, None]) -> None:
        if job.kind not in self._overtakable:
            await attempt
            return
        task = asyncio.create_task(attempt)
        task.add_done_callback(lambda _: self.wake())
        self._under_way[task] = job
        if len(self._under_way) == 1:  # a destination that keeps up gets its jobs in order
            await asyncio.wait([task], timeout=HEAD_START_SECONDS)

    async def _next(self) -> Job | None:
        """Half of the places are kept for jobs that give no reason to think that they would be slow too."""
        busy = list(self._under_way.values())
        if len(busy) >= MOST_AT_ONCE:
            return None
        crowded = len(busy) >= MOST_AT_ONCE // 2
        return await outbox.next_job(
            self._database,
            self.name,
            self._flow,
            self._clock.now(),
            but=[job.id for job in busy],
            but_flows=[job.flow for job in busy if crowded],
            retries=not crowded,
        )
