"""The supervisor of background work."""

import asyncio
from contextlib import suppress

from sayso_gate.engine.tasks import Supervisor


async def test_a_turn_that_swallows_its_cancellation_is_not_run_again():
    started, turns = asyncio.Event(), []

    async def turn():
        turns.append(None)
        assert len(turns) == 1
        started.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async with Supervisor().always_running(turn=turn):
        await started.wait()
    assert len(turns) == 1
