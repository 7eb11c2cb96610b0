"""Background work that outlives its failures."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from sayso_storage.errors import DatabaseUnavailable

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


async def repeat(turn: Callable[[], Awaitable[object]]) -> NoReturn:
    """Run `turn`, which does its own waiting, again and again."""
    while True:
        try:
            await turn()
            continue
        except DatabaseUnavailable as error:
            log.debug("background work waits: %s", error)
        except Exception:
            log.exception("background work failed")
        await asyncio.sleep(RETRY_SECONDS)


@asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
