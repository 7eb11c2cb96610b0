"""Group commit: whatever queues up during one statement goes into the next. There is no timer.

Only one statement runs at a time, and items keep their order. If it fails, every caller in that group gets the error
and nothing is tried again here, since a write may have landed all the same.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

LARGEST_BATCH = 200
LARGEST_BATCH_BYTES = 4 * 1024 * 1024


class Batcher(Generic[_Item, _Result]):
    def __init__(self, run: Callable[[list[_Item]], Awaitable[Sequence[_Result]]]) -> None:
        self._run = run
        self._queue: deque[tuple[_Item, asyncio.Future[_Result], int]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def submit(self, item: _Item, size: int = 0) -> asyncio.Future[_Result]:
        """The item is run even if its caller stops waiting. `size` is in bytes."""
        result: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, result, size))
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        return result

    async def _drain(self) -> None:
        try:
            while self._queue:
                await self._settle(self._next_batch())
        finally:
            self._worker = None

    def _next_batch(self) -> list[tuple[_Item, asyncio.Future[_Result]]]:
        batch: list[tuple[_Item, asyncio.Future[_Result]]] = []
        total = 0
        while self._queue and len(batch) < LARGEST_BATCH and total < LARGEST_BATCH_BYTES:
            item, result, size = self._queue.popleft()
            batch.append((item, result))
            total += size
        return batch

    async def _settle(self, batch: list[tuple[_Item, asyncio.Future[_Result]]]) -> None:
        try:
            values = await self._run([item for item, _ in batch])
        except Exception as error:
            for _, result in batch:
                if not result.done():
                    result.set_exception(error)
        else:
            for (_, result), value in zip(batch, values, strict=True):
                if not result.done():
                    result.set_result(value)
