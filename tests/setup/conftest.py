"""The stand-in chats, for set-up's tests."""

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram


@pytest.fixture
async def telegram():
    async with StandInTelegram() as chat:
        yield chat


@pytest.fixture
async def slack():
    async with StandInSlack() as chat:
        yield chat


@pytest.fixture
def config_path(sayso_home):
    return sayso_home / "sayso.toml"
