"""Keeps a listening loop alive through failures of Telegram and of the database."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sayso_gate.model.errors import TryAgain, Undeliverable
from sayso_storage.db.errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8  # a tap can be answered for about 15 s


class Retry:
    def __init__(self, job: str) -> None:
        self._job = job
        self._pause = _FIRST_PAUSE

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """If the block fails, log the cause and pause, longer each time."""
        try:
            yield
        except (TryAgain, Undeliverable, DatabaseUnavailable) as failure:
            pause = failure.after if isinstance(failure, TryAgain) and failure.after else self._pause
            log.warning("cannot %s; trying again in %g s: %s", self._job, pause, failure)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)
        else:
            self._pause = _FIRST_PAUSE
