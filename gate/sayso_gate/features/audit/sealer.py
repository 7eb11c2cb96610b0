"""Chains and signs the audit trail's events in batches, after their transitions have committed.

The database holds the events and their seals. Replicas take turns under one lock, so there is only one chain, and no
request ever waits for that lock. An event is therefore safely stored at once, but is tamper-evident only once sealed.

A gate seals what is left when it stops, and after a crash the next gate does. The sealer never builds on a seal that
none of `secret_keys` has signed: new events then stay unsealed until the old key is put back. A gate that starts with a
new first key seals a `key_rotated` event with it, after which the trail no longer needs the old one.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.tasks import Supervisor
from sayso_gate.features.audit.chain import START, Signer
from sayso_gate.features.audit.head import HeadFile, HeadKeeper
from sayso_gate.model.change import Event
from sayso_gate.model.keys import Keys
from sayso_storage.audit import chain as audit_chain
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable

POLL_SECONDS = 0.5
EVENTS_AT_ONCE = 1000
LAST_TURN_SECONDS = 3

log = logging.getLogger(__name__)


class Sealer:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        keys: Keys,
        head: HeadFile,
        on_head: Callable[[int], None] = lambda position: None,
    ) -> None:
        """`on_head` hears the last sealed position at each look, whichever replica sealed it."""
        self._on_head = on_head
        self._database = database
        self._clock = clock
        self.signer = Signer(keys)
        self._keeper = HeadKeeper(database, self.signer, head)
        self._distrusted: audit_chain.Seal | None = None

    @asynccontextmanager
    async def sealing(self, tasks: Supervisor) -> AsyncIterator[None]:
        """Seal during the block, and once more at its end."""
        await self.hand_over()
        async with tasks.always_running(sealer=self._keep_sealing):
            yield
        with suppress(DatabaseUnavailable, TimeoutError):  # the next gate to run seals what is left
            async with asyncio.timeout(LAST_TURN_SECONDS):
                await self.catch_up()

    async def catch_up(self) -> None:
        """Seal what waits, and bring the head file up to date."""
        waiting = await self._follow_head()
        while waiting:
            waiting = await self.seal_batch()
            await self._follow_head()

    async def _follow_head(self) -> bool:
        """True if any event waits to be sealed."""
        position, waiting = await audit_chain.progress(self._database)
        self._on_head(position)
        await self._keeper.catch_up(position)
        return waiting

    async def seal_batch(self) -> bool:
        """True if the batch was full, so that more may be waiting."""
        async with audit_chain.locked_chain(self._database) as chain:
            previous = await chain.last_seal() or START
            if not self.signer.trusts(previous):  # to build on it would vouch for a trail that anyone could have made
                if previous != self._distrusted:
                    log.error("Audit events stay unsealed: the last seal is signed by none of secret_keys.")
                self._distrusted = previous
                return False
            if links := await chain.number_events(previous.position, EVENTS_AT_ONCE):
                await chain.add_seal(self.signer.seal(previous, links))
        return len(links) == EVENTS_AT_ONCE

    async def _keep_sealing(self) -> None:
        async with self._clock.then_sleep(POLL_SECONDS):
            await self.catch_up()

    async def hand_over(self) -> None:
        """After a rotation, have the new key vouch for the trail at once, so that the old one can be dropped."""
        last = await audit_chain.last_seal(self._database)
        if last and self.signer.key_of(last) not in (0, None):
            await audit.append(self._database, Event("key_rotated", None, {}), self._clock.now())
            await self.seal_batch()
