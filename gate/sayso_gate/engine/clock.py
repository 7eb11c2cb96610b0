"""The database's time, as last heard. Tests and drills move it forward instead of sleeping."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass
class Sleep:
    seconds: float


class Clock:
    def __init__(self) -> None:
        self.ahead = timedelta()
        self._offset = timedelta()
        self._sleepers: set[asyncio.Event] = set()

    def now(self) -> datetime:
        return datetime.now(UTC) + self._offset + self.ahead

    def set(self, database_time: datetime) -> None:
        self._offset = database_time - datetime.now(UTC)

    def advance(self, seconds: float) -> None:
        """Jump forward, and end every sleep."""
        self.ahead += timedelta(seconds=seconds)
        for sleeper in self._sleepers:
            sleeper.set()

    @asynccontextmanager
    async def then_sleep(self, seconds: float, wake: asyncio.Event | None = None) -> AsyncIterator[Sleep]:
        """Run the block, then sleep. The block may change how long.

        The sleep ends early if `wake` is set or the clock jumps. It is listening from the start of the block, so a
        signal that comes after the block has looked for work is not missed.
        """
        wake, sleep = wake or asyncio.Event(), Sleep(seconds)
        wake.clear()
        self._sleepers.add(wake)
        try:
            yield sleep
            with suppress(TimeoutError):
                async with asyncio.timeout(sleep.seconds):
                    await wake.wait()
        finally:
            self._sleepers.discard(wake)
