"""The contract that every channel keeps. Each test has a gate and a chat of its own, so its rate limits start fresh."""

from contextlib import AsyncExitStack
from unittest.mock import AsyncMock

import pytest

from tests.support.chats import CHATS, PLATFORMS, ChatSeat, requester_tables, reviewer_tables, user_of
from tests.support.harness import running_gate
from tests.support.inbox import InboxSeat


@pytest.fixture(params=PLATFORMS)
def transport(request):
    return request.param


@pytest.fixture
async def chat(transport):
    if transport == "inbox":
        yield None
        return
    async with CHATS[transport]() as stand_in:
        yield stand_in
    assert stand_in.breaches == []


@pytest.fixture
def no_backoff(monkeypatch):
    """The gate retries at once. The platform's rate limits still pass in real time."""
    monkeypatch.setattr("sayso_gate.engine.outbox.LONGEST_BACKOFF_SECONDS", 0)


@pytest.fixture
def unpaced(monkeypatch):
    """Neither the gate nor the platform keeps to a rate limit, for tests that need many calls."""
    monkeypatch.setattr("sayso_gate.features.cards.pacer.Pacer.turn", AsyncMock())
    monkeypatch.setattr("sayso_bot.demo.standins.slack.rates.Rates.admit", lambda *_: 0)
    monkeypatch.setattr("sayso_bot.demo.standins.telegram.rules.RateLimits.spend", lambda *_: None)


@pytest.fixture
def seat(chat):
    return ChatSeat(chat) if chat else InboxSeat()


@pytest.fixture
async def gate_with(chat, seat, database_url, sayso_home):
    """`await gate_with(agent=[stage(…), …])` starts a gate on the chat, with a route for each requester."""
    async with AsyncExitStack() as stack:

        async def start(through=chat, tables="", **routes):
            config = requester_tables(**routes) + reviewer_tables(*filter(None, [chat])) + tables
            gate = running_gate(database_url, sayso_home, config, chats=[through] if through else [])
            seat.gate = await stack.enter_async_context(gate)
            return seat.gate

        yield start


def is_answer(message):
    """Cards, and notices of an unlock or a sign-in, arrive in between."""
    return not any(map(message.button, ("Reject", "Revoke", "Keep asking", "End this sign-in")))


@pytest.fixture
def say(chat):
    async def say(name, text, where=None):
        """Type a command, by default in the direct chat, and return the message that answers it."""
        user = user_of(chat, name)
        answers = chat.workspace.ephemerals[user] if chat.name == "slack" else chat.messages
        seen = len(answers)
        if chat.name == "slack":
            await chat.slash_command(where or user, user, text)
        else:
            await chat.write(where or user, user, f"/{text.lstrip()}")
        return await chat.until(lambda: next((m for m in answers[seen:] if is_answer(m)), None))

    return say
