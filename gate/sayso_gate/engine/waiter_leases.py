"""Closes a request whose waiter has been killed, and so could not withdraw it."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from time import time

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.read import Reader
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.model.errors import NewerRecord, NotFound
from sayso_gate.model.request import Request, Status
from sayso_gate.rules.config import Caller
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.waiters import abandon, waiter_hash
from sayso_storage.db.database import Database
from sayso_storage.requests import waiter_leases

SWEEP_SECONDS = 1
OUTAGE_SECONDS = 4  # between two sweeps: the gate or its database was away, or the machine slept
GRACE_SECONDS = 5  # after an outage, for the waiters that could not renew meanwhile


class WaiterLeases:
    def __init__(self, database: Database, rights: Rights, requests: Requests, reader: Reader, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._requests = requests
        self._reader = reader
        self._clock = clock
        self._swept_at = self._reachable_since = 0.0

    async def with_first(
        self, submitting: Awaitable[tuple[Request, bool]], asked: Asked, seconds: float | None
    ) -> tuple[Request, bool]:
        """The submission's result, once its waiter holds a lease. Being killed halfway must not leave it without."""
        if not (seconds and (waiter := asked.waiter)):
            return await submitting

        async def submit_and_lease() -> tuple[Request, bool]:
            request, is_new = await submitting
            if request.status is Status.PENDING:
                await self.renew(asked.caller, request.id, waiter, seconds)
            return request, is_new

        return await asyncio.shield(submit_and_lease())

    async def renew(self, caller: Caller, request_id: str, name: str, seconds: float | None) -> None:
        """With no `seconds`, the lease ends and the request stays open."""
        await self._reader.read(caller, request_id)
        waiter = waiter_hash(self._rights.context(), name)
        if seconds is None:
            await waiter_leases.release(self._database, request_id, waiter)
        else:
            await waiter_leases.renew(self._database, request_id, waiter, seconds)

    async def keep_sweeping(self) -> None:
        async with self._clock.then_sleep(SWEEP_SECONDS):
            await self.sweep()

    async def sweep(self) -> None:
        lapsed, now = await waiter_leases.lapsed(self._database), time()
        if abs(now - self._swept_at) > OUTAGE_SECONDS:
            self._reachable_since = now
        self._swept_at = now
        if now - self._reachable_since < GRACE_SECONDS:
            return
        for request_id, waiter in lapsed:
            with suppress(NotFound, NewerRecord):
                await self._requests.apply(request_id, partial(abandon, waiter=waiter))
            await waiter_leases.release(self._database, request_id, waiter)
