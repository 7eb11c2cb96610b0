"""A configuration with a chat, and waits for what a replica gives no signal of."""

import asyncio

from tests.support.chats import ChatSeat, requester_tables, reviewer_tables, stage


def chat_config(chat):
    """`agent` asks, and `first` gets the card."""
    return reviewer_tables(chat) + requester_tables(agent=[stage("first", notify=[ChatSeat(chat).direct("first")])])


async def eventually(check):
    async with asyncio.timeout(20):
        while not (found := await check()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


async def until_ready(gate):
    async def is_ready():
        return (await gate.call(None, "GET", "/readyz")).status == 200

    await eventually(is_ready)


async def start_waiting(gate, request, seconds=20):
    """A task that waits for the answer, once the gate has read the request and found it pending."""

    async def is_watched():
        return request["id"] in gate.services.waiters._waiting

    waiting = asyncio.create_task(gate.get(request, wait=seconds))
    await eventually(is_watched)
    await gate.get(request)  # reads are served in order
    return waiting
