"""Work that one replica does at a time. A holder that cannot renew stops before anyone else can start."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from sayso_gate.background.loops import in_background, repeat
from sayso_storage import turns
from sayso_storage.database import Database
from sayso_storage.errors import DatabaseUnavailable

LEASE_SECONDS = 6
RENEW_SECONDS = 2
MARGIN_SECONDS = 0.5
RETRY_SECONDS = 0.5

Work = Callable[[], Awaitable[object]]


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._holder = secrets.token_hex(8)

    async def lead(self, name: str, work: Work) -> NoReturn:
        """Keep `work` running on one replica."""

        async def turn() -> None:
            await self.run(name, work)
            await asyncio.sleep(RETRY_SECONDS)

        await repeat(turn)

    async def run(self, name: str, work: Work) -> bool:
        """Run `work` under a lease. False if another replica holds it, or it was lost on the way."""
        safe_until = await self._take(name)
        if safe_until is None:
            return False
        deadline = asyncio.timeout_at(safe_until)
        try:
            async with deadline, in_background(self._renew(name, deadline)):
                await work()
        except TimeoutError:
            if not deadline.expired():
                raise
            return False
        finally:
            with suppress(DatabaseUnavailable):
                await turns.release_lease(self._database, name, self._holder)
        return True

    async def _take(self, name: str) -> float | None:
        asked_at = asyncio.get_running_loop().time()
        taken = await turns.take_lease(self._database, name, self._holder, LEASE_SECONDS)
        return asked_at + LEASE_SECONDS - MARGIN_SECONDS if taken else None

    async def _renew(self, name: str, deadline: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(DatabaseUnavailable):
                deadline.reschedule(await self._take(name) or 0)
