"""The database's time, as last heard. Tests and drills move it forward instead of sleeping."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta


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

    async def sleep(self, seconds: float, wake: asyncio.Event | None = None) -> None:
        """May end early: when `wake` is set, or the clock jumps."""
        wake = wake or asyncio.Event()
        self._sleepers.add(wake)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await wake.wait()
        finally:
            self._sleepers.discard(wake)
