"""The official TypeScript client and the real Codex, with nothing but the gate's URL and a key."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from tests.hosts.hosts import Codex
from tests.mcp_server.shop import Shop
from tests.support.harness import key_of
from tests.support.waiting import eventually

codex = Codex()


@pytest.fixture
async def shop():
    async with Shop() as shop:
        yield shop


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("2026-07-28", "2026-07-28")])
async def test_the_typescript_client_hears_of_an_edit_and_a_rejection(open_desk, shop, mode, version):
    desk = await open_desk(codex, policy=shop.policy, hooked=False)
    script, packages = Path(__file__).with_name("mcp_client.mjs"), Path(os.environ["SAYSO_TEST_HOSTS"]).parent
    command = "node", script, packages, f"{desk.gate.url}/mcp", key_of("agent"), mode
    async with desk.running(*command, stdout=asyncio.subprocess.PIPE) as node:
        [card] = await eventually(desk.cards)
        (await desk.gate.decide(await desk.edit(card, amount=5))).expect(200)
        [card] = await eventually(desk.cards)
        (await desk.gate.decide(card, "reject", comment="Not today")).expect(200)
        agreed, tools, edited, rejected = map(json.loads, (await node.stdout.read()).splitlines())
        assert await node.wait() == 0
    assert (agreed, tools, shop.paid) == (version, ["refund", "ask_human"], [("A1", 5)])
    assert not edited["isError"]
    assert 'It ran with: {"amount": 5}' in edited["content"][-1]["text"]
    assert rejected["isError"]
    assert "Not today" in rejected["content"][0]["text"]


async def test_codex_repeats_a_held_call_and_learns_what_ran(open_desk, shop):
    desk = await open_desk(codex, policy=shop.policy, hooked=False)
    with (desk.home / ".codex/config.toml").open("a") as settings:
        settings.write(f"""
            [mcp_servers.sayso]
            url = "{desk.gate.url}/mcp?wait=2"
            bearer_token_env_var = "SAYSO_KEY"
            default_tools_approval_mode = "approve"
            required = true
        """)
    refund = codex.mcp("sayso", "refund", order="A1", amount=100)
    async with desk.session():
        assert "Repeat exactly the same call" in await desk.run(refund)
        [card] = await desk.cards()
        (await desk.gate.decide(await desk.edit(card, amount=5))).expect(200)
        assert "A reviewer edited this call" in await desk.run(refund)
        assert "Policy denies it" in await desk.run(codex.mcp("sayso", "refund", order="A2", amount=5000))
    assert shop.paid == [("A1", 5)]
