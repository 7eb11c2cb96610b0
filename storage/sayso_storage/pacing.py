"""Spaces out the decoding of megabytes on the event loop, so that no call waits for two in a row."""

import asyncio
from collections.abc import Callable
from time import monotonic, thread_time
from typing import TypeVar

_Result = TypeVar("_Result")


class _Pacer:
    _rested_at = 0.0

    async def __call__(self, work: Callable[[], _Result]) -> _Result:
        """Do `work` once the loop has been left to others for as long as the last such work took."""
        while (rest := self._rested_at - monotonic()) > 0:  # noqa: ASYNC110 - other work may have gone first
            await asyncio.sleep(rest)
        started = thread_time()
        result = work()
        self._rested_at = monotonic() + thread_time() - started
        return result


paced = _Pacer()
