"""A configuration with a chat, and a wait for a replica to recover."""

from tests.support.chats import ChatSeat, requester_tables, reviewer_tables, stage
from tests.support.waiting import eventually


def chat_config(chat):
    """`agent` asks, and `first` gets the card."""
    return reviewer_tables(chat) + requester_tables(agent=[stage("first", notify=[ChatSeat(chat).direct("first")])])


async def until_ready(gate):
    async def is_ready():
        return (await gate.call(None, "GET", "/readyz")).status == 200

    await eventually(is_ready)
