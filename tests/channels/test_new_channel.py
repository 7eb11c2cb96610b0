"""A chat channel is one folder of `bot`: dropping in `newcomer/pigeon` is all that it takes."""

import asyncio
import sys
from pathlib import Path

import pytest

from sayso_bot import channels
from tests.support.harness import REQUESTERS

CONFIG = f"""{REQUESTERS}
[reviewers.first]
pigeon = "loft1"
[pigeon]
path = "/pigeon"
"""


@pytest.fixture
def pigeon_folder(monkeypatch):
    monkeypatch.setattr(channels, "__path__", [*channels.__path__, str(Path(__file__).with_name("newcomer"))])
    yield
    for name in [name for name in sys.modules if name.startswith("sayso_bot.channels.pigeon")]:
        del sys.modules[name]


async def test_a_channel_that_is_dropped_in_carries_a_card_and_its_decision(pigeon_folder, open_gate):
    gate = await open_gate(CONFIG)

    async def next_message():
        async with asyncio.timeout(20):
            return (await gate.call(None, "GET", "/pigeon")).expect(200)

    async def approve(card, user):
        tap = {"user": user, "chat": card["chat"], "id": card["id"], "token": card["buttons"]["approve"]}
        return (await gate.call(None, "POST", "/pigeon", tap)).expect(200)

    request = await gate.ask("deploy", {"service": "billing"})
    card = await next_message()
    assert card["chat"] == "loft1"
    assert "billing" in card["text"]

    assert "not a reviewer" in await approve(card, "loft2")
    assert "Approved" in await approve(card, "loft1")
    redrawn = await next_message()
    assert (redrawn["id"], list(redrawn["buttons"])) == (card["id"], ["revoke"])

    (await gate.claim(request)).expect(200)
    [approval] = [event for event in await gate.events(request) if event["kind"] == "approved"]
    assert (approval["reviewer"], approval["channel"], approval["platform_id"]) == ("first", "pigeon", "loft1")
