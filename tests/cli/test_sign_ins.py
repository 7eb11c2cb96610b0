"""`sayso sign-ins`, beside a running gate."""

import asyncio
import json

from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_gate.model.errors import Unauthenticated
from tests.support.harness import PEOPLE
from tests.support.inbox import start_sign_in


async def test_sign_ins_are_listed_and_ended(open_gate):
    async def sayso(*words):
        return await asyncio.to_thread(CliRunner().invoke, main, ["sign-ins", "--config", gate.config_path, *words])

    async def in_force():
        found = await asyncio.gather(*map(sign_ins.signed_in_as, cookies), return_exceptions=True)
        return [not isinstance(one, Unauthenticated) for one in found]

    gate = await open_gate(PEOPLE + "[reviewers.third]\n")
    sign_ins = gate.services.sign_ins
    starts = [("first", "link"), ("first", "sso"), ("second", "link"), ("third", "link")]
    cookies = [await start_sign_in(gate, *start) for start in starts]
    await sign_ins.signed_in_as(cookies[0])
    items = json.loads((await sayso("--json")).stdout)["items"]
    assert [(item["reviewer"], item["method"]) for item in items] == starts
    assert [bool(item["last_used_at"]) for item in items] == [True, False, False, False]
    assert "single sign-on" in (await sayso()).stdout

    assert (await sayso("end")).exit_code == 2
    assert "no reviewer has that name" in (await sayso("end", "--reviewer", "")).output
    assert "no sign-in has that id" in (await sayso("end", "0" * 12)).output
    assert "Ended 1 sign-in," in (await sayso("end", items[0]["id"])).stdout
    await sayso("end", "--reviewer", "Second ")
    assert await in_force() == [False, True, False, True]
    await sayso("end", "--all")
    assert not any(await in_force())
    ended = [event["reviewer"] for event in await gate.events() if event["kind"] == "sign_in_ended"]
    assert ended == ["first", "second", "first", "third"]
