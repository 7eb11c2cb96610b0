"""Waiting for what gives no signal, such as a row or a log line."""

import asyncio
import inspect

PATIENCE = 30  # seconds; it only turns a hang into a failure


async def eventually(look, accept=bool):
    """The first result of `look`, a plain or an async function, that `accept` is content with."""
    found = None
    try:
        async with asyncio.timeout(PATIENCE):
            while True:
                result = look()
                found = await result if inspect.isawaitable(result) else result
                if accept(found):
                    return found
                await asyncio.sleep(0.01)
    except TimeoutError as error:
        raise AssertionError(f"Gave up waiting. The last look found {found!r}") from error


async def start_waiting(gate, request):
    """A task that waits for the answer, returned once the gate has found the request pending.

    The task fails before the wait runs out, because a wait that runs out reads the answer without being woken.
    """
    waiting = asyncio.create_task(asyncio.wait_for(gate.get(request, wait=2 * PATIENCE), PATIENCE))
    await eventually(lambda: request["id"] in gate.services.waiters._waiting)
    await gate.get(request)  # reads are served in order
    return waiting


async def until_delivered(gate):
    """Returns once the outbox is empty and its lanes are let go, so that a fault hits nothing else."""
    idle = "SELECT NOT EXISTS (SELECT FROM outbox) AND NOT EXISTS (SELECT FROM leases WHERE name LIKE 'lane:%')"
    await eventually(lambda: gate.services.database.value(idle))
