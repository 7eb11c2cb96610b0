"""Work that one replica does at a time. A holder that cannot renew stops before anyone else can start."""

import asyncio
import secrets
from contextlib import suppress

from sayso_gate.engine.tasks import Work, in_background
from sayso_storage import leases
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

LEASE_SECONDS = 6
RENEW_SECONDS = 2
MARGIN_SECONDS = 0.5
RETRY_SECONDS = 0.5


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def lead(self, name: str, work: Work) -> None:
        """One turn of keeping `work` running on one replica."""
        await self.run(name, work)
        await asyncio.sleep(RETRY_SECONDS)

    async def run(self, name: str, work: Work) -> bool:
        """Run `work` under a lease. False if another replica holds it, or it was lost on the way."""
        holder = secrets.token_hex(8)
        safe_until = await self._take(name, holder)
        if safe_until is None:
            return False
        deadline = asyncio.timeout_at(safe_until)
        try:
            async with deadline, in_background(self._renew(name, holder, deadline)):
                await work()
        except TimeoutError:
            if not deadline.expired():
                raise
            return False
        finally:
            with suppress(DatabaseUnavailable):
                await leases.release_lease(self._database, name, holder)
        return True

    async def _take(self, name: str, holder: str) -> float | None:
        asked_at = asyncio.get_running_loop().time()
        taken = await leases.take_lease(self._database, name, holder, LEASE_SECONDS)
        return asked_at + LEASE_SECONDS - MARGIN_SECONDS if taken else None

    async def _renew(self, name: str, holder: str, deadline: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(DatabaseUnavailable):
                deadline.reschedule(await self._take(name, holder) or 0)
