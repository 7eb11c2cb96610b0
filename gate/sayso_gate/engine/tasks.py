"""The one supervisor of background work. No task dies unseen: a failure is logged, reported, and tried again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from sayso_gate.model.errors import Outdated
from sayso_storage.db.errors import DatabaseUnavailable

RETRY_SECONDS = 1
RECOVERY_SECONDS = 5  # a turn that has run this long without failing counts as healthy, since some never end

Work = Callable[[], Awaitable[object]]

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self) -> None:
        self.failing: set[str] = set()  # the names of the tasks whose last turn raised
        self._resumed = asyncio.Event()
        self._resumed.set()
        self._pausable: set[asyncio.Timeout] = set()

    @property
    def paused(self) -> bool:
        return not self._resumed.is_set()

    def pause(self) -> None:
        """Break off the turns under way, and start none until `resume`."""
        self._resumed.clear()
        while self._pausable:
            self._pausable.pop().reschedule(0)

    def resume(self) -> None:
        self._resumed.set()

    def running(self, **turns: Work) -> AbstractAsyncContextManager[None]:
        """During the block, run each turn again and again. A turn does its own waiting."""
        return self.always_running(**{name: partial(self._unless_paused, turn) for name, turn in turns.items()})

    def always_running(self, **turns: Work) -> AbstractAsyncContextManager[None]:
        """As `running`, but through a pause too."""
        return in_background(*(self._repeat(name, turn) for name, turn in turns.items()))

    async def _unless_paused(self, turn: Work) -> None:
        while self.paused:
            await self._resumed.wait()
        interrupt = asyncio.timeout(None)
        try:
            async with interrupt:
                self._pausable.add(interrupt)
                await turn()
        except TimeoutError:
            if not interrupt.expired():
                raise
        finally:
            self._pausable.discard(interrupt)

    async def _repeat(self, name: str, turn: Work) -> None:
        task = asyncio.current_task()
        assert task
        while not task.cancelling():  # a library may swallow the cancellation, and the gate would then never stop
            recovery = asyncio.get_running_loop().call_later(RECOVERY_SECONDS, self.failing.discard, name)
            try:
                await turn()
                self.failing.discard(name)
                continue
            except (DatabaseUnavailable, Outdated) as error:  # no fault of the task's, and a restart would not help
                log.debug("the task %s waits: %s", name, error)
            except Exception:
                log.exception("the task %s failed, and will be restarted", name)
                self.failing.add(name)
            finally:
                recovery.cancel()
            await asyncio.sleep(RETRY_SECONDS)


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run each once, and cancel what has not finished at the end of the block."""
    tasks = [spawn(coroutine) for coroutine in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def spawn(work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
    """A task whose failure is logged, even if nobody awaits it."""
    task = asyncio.create_task(work)
    task.add_done_callback(_log_failure)
    return task


def _log_failure(task: asyncio.Task[object]) -> None:
    if not task.cancelled() and task.exception():
        log.error("background work failed", exc_info=task.exception())
