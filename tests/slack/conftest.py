"""A gate joined to a stand-in Slack, where `first` and `second` review."""

from contextlib import AsyncExitStack

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from tests.slack.people import CONFIG
from tests.support.harness import running_gate


@pytest.fixture
async def joined(database_url, sayso_home):
    """`gate, slack = await joined(…)`. The test fails if the bot broke any of Slack's limits."""
    async with AsyncExitStack() as stack:
        started = []

        async def start(transport="socket", *, config=CONFIG, enterprise=None, down=False):
            slack = await stack.enter_async_context(StandInSlack(transport, enterprise=enterprise))
            slack.api.down = down
            started.append(slack)
            return await stack.enter_async_context(running_gate(database_url, sayso_home, config, chats=[slack])), slack

        yield start
    assert [breach for slack in started for breach in slack.breaches] == []
