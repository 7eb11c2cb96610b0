"""A chat platform's rate limits."""

import asyncio

from sayso_storage import rate_limits
from sayso_storage.db.database import Database


class Pacer:
    """Keeps all replicas together inside a platform's rate limits."""

    def __init__(self, database: Database, channel: str) -> None:
        self._database = database
        self._channel = channel

    async def turn(self, key: str, *, every: float, burst: int = 1) -> None:
        """Wait until a call fits a limit of one `every` so many seconds, with up to `burst` at once."""
        while True:
            booked_until = await rate_limits.book_time(self._database, f"{self._channel}:{key}", every)
            await asyncio.sleep(booked_until - every * burst)
            pause = await rate_limits.time_blocked(self._database, self._pause_key(key))
            if pause <= 0:
                return
            await asyncio.sleep(pause)  # and book anew, or all who waited would call at the same moment

    async def hold(self, key: str, seconds: float) -> None:
        """The platform has asked for a pause. It binds bursts too, and calls that have already booked their turn."""
        await rate_limits.block_time(self._database, self._pause_key(key), seconds)

    def _pause_key(self, key: str) -> str:
        return f"{self._channel}:pause:{key}"
