"""Chains and signs events in batches, after their transitions have committed. Replicas take turns."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from sayso_gate.audit.chain import START, Signer
from sayso_gate.audit.head import HeadFile, HeadKeeper
from sayso_gate.background.loops import in_background, repeat
from sayso_gate.core import Core
from sayso_storage import audit, audit_chain
from sayso_storage.errors import DatabaseUnavailable
from sayso_storage.records import Event

POLL_SECONDS = 0.5
EVENTS_AT_ONCE = 1000
LAST_TURN_SECONDS = 3

log = logging.getLogger(__name__)


class Sealer:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.signer = Signer(core.keys)
        self._distrusted: audit_chain.Seal | None = None

    async def seal_batch(self) -> bool:
        """True if the batch was full, so that more may be waiting."""
        async with audit_chain.locked_chain(self._core.database) as chain:
            previous = await chain.last_seal() or START
            if not self.signer.trusts(previous):  # to build on it would vouch for a trail that anyone could have made
                if previous != self._distrusted:
                    log.error("Audit events stay unsealed: the last seal is signed by none of secret_keys.")
                self._distrusted = previous
                return False
            if links := await chain.number_events(previous.position, EVENTS_AT_ONCE):
                await chain.add_seal(self.signer.seal(previous, links))
        return len(links) == EVENTS_AT_ONCE

    async def hand_over(self) -> None:
        """After a rotation, have the new key vouch for the trail at once, so that the old one can be dropped."""
        last = await audit_chain.last_seal(self._core.database)
        if last and self.signer.key_of(last) not in (0, None):
            await audit.append(self._core.database, Event("key_rotated", None, {}), self._core.clock.now())
            await self.seal_batch()


@asynccontextmanager
async def sealing(core: Core, head_path: Path, write: Callable[[Path, str], None]) -> AsyncIterator[None]:
    """Seal, and keep the head file up to date, during the block and once more at its end."""
    sealer = Sealer(core)
    keeper = HeadKeeper(core.database, sealer.signer, HeadFile(head_path, core.keys, write))

    async def catch_up() -> None:
        position, waiting = await audit_chain.progress(core.database)
        await keeper.catch_up(position)
        while waiting:
            waiting = await sealer.seal_batch()
            position, _ = await audit_chain.progress(core.database)
            await keeper.catch_up(position)

    async def turn() -> None:
        await catch_up()
        await core.clock.sleep(POLL_SECONDS)

    await sealer.hand_over()
    async with in_background(repeat(turn)):
        yield
    with suppress(DatabaseUnavailable, TimeoutError):  # the next gate to run seals what is left
        async with asyncio.timeout(LAST_TURN_SECONDS):
            await catch_up()
