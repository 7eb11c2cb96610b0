"""A gate on the Telegram stand-in, where user 1001 is the reviewer `first`."""

from contextlib import AsyncExitStack

import pytest

from sayso_bot.demo.standins.telegram import StandInTelegram
from tests.support.harness import REQUESTERS, running_gate


@pytest.fixture
def transport():
    return "polling"


@pytest.fixture
async def telegram(transport):
    async with StandInTelegram(transport) as telegram:
        yield telegram
    assert telegram.breaches == []


@pytest.fixture
def telegram_gate(telegram, database_url, sayso_home):
    """`async with telegram_gate(address)` runs a gate whose cards go to `address`."""

    def running(address="1001", **options):
        config = f"""{REQUESTERS}
            [reviewers.first]
            telegram = 1001
            key = "first-key-for-tests"
            [routes.default]
            stages = [{{ reviewers = ["first"], notify = ["telegram:{address}"] }}]
        """
        return running_gate(database_url, sayso_home, config, chats=[telegram], **options)

    return running


@pytest.fixture
async def ask(telegram, telegram_gate):
    """`await ask(address)` starts a gate and gives it, a pending request and its card."""
    async with AsyncExitStack() as stack:

        async def start(address="1001", **fields):
            gate = await stack.enter_async_context(telegram_gate(address))
            request = await gate.ask(**fields)
            return gate, request, await telegram.card(request["id"])

        yield start
