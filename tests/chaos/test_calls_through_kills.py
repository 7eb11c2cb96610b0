"""Agents that hold no payment key refund under a limit, while the gate is killed at each step of a call."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.docs.manual import ROOT
from tests.support.harness import PEOPLE, SECRET_KEY, Api, http_session, key_of
from tests.support.payments import PAYMENTS_KEY, Payments

# Each order is named for the moment at which its refund kills the gate.
KILLS = ["after-create", "after-approval", "service-holding", "service-answered", "before-reply"]
ORDERS = ["unharmed", *KILLS]
LIMIT = f"""
[[limits]]
name = "refunds"
when = 'tool == "refund"'
sum = "amount"
max = {10 * len(ORDERS)}
window = "1d"
then = "deny"
"""
NODE_AGENT = """
import { call } from "./sayso.mjs";
for (const order of process.argv.slice(2)) {
  const answered = ({ body }) => JSON.parse(body).order;
  console.log(await call("refund", { order, amount: 10 }, order).then(answered, (error) => error.code));
}
"""


class Saboteur(Payments):
    """Is both the service and the network between agent and gate, so it sees each step. It also plays the reviewer."""

    def __init__(self):
        super().__init__()
        self.gate = self.api = self.restart = None
        self.killed = []
        self.shown_to_agent = b""
        self._asked = {}

    async def kills(self, moment, order):
        if order != moment or moment in self.killed:
            return False
        self.killed.append(moment)
        # In tasks of their own, since the handler that calls this is cancelled when its connection dies.
        death = asyncio.create_task(self.gate.kill())
        self.restart = asyncio.create_task(self._start_after(death))
        await asyncio.shield(death)
        return True

    async def _start_after(self, death):
        await death
        await self.gate.start()

    async def answer(self, http, refund):
        await self.kills("service-holding", refund["order"])
        response = web.json_response(refund)
        if not http.transport or http.transport.is_closing():
            return response
        await response.prepare(http)
        await response.write_eof()
        await self.kills("service-answered", refund["order"])
        return response

    async def relay(self, http):
        try:
            if response := await self._forward(http):
                return response
        except aiohttp.ClientError:
            pass
        if http.transport:
            http.transport.abort()
        return web.Response(status=502)

    async def _forward(self, http):
        """The gate's answer, or None if it died before giving it."""
        if self.restart and not self.restart.done():
            return None
        request = self._asked.get(http.path.removeprefix("/v1/requests/").partition("/")[0])
        order = request and request["action"]["args"]["order"]
        if request and (await self.api.get(request))["status"] == "pending":
            (await self.api.decide(request)).expect(200)
            if await self.kills("after-approval", order):
                return None
        url, sent = self.gate.url + http.path_qs, await http.read()
        async with self.api.session.request(http.method, url, data=sent, headers=http.headers) as response:
            body = await response.read()
        if response.status == 201 and (created := json.loads(body))["status"] == "pending":
            self._asked[created["id"]] = created
            if await self.kills("after-create", created["action"]["args"]["order"]):
                return None
        if http.path.endswith("/execute") and response.status == 200 and await self.kills("before-reply", order):
            return None
        self.shown_to_agent += body
        return web.Response(status=response.status, body=body)


def langgraph_agent(folder):
    return sys.executable, Path(__file__).with_name("refunding_agent.py")


def node_script(folder):
    shutil.copy(ROOT / "examples/typescript/sayso.mjs", folder)
    (folder / "agent.mjs").write_text(NODE_AGENT)
    return "node", folder / "agent.mjs"


@pytest.mark.timeout(180)
@pytest.mark.parametrize("agent", [langgraph_agent, node_script])
async def test_the_service_sees_each_refund_once(agent, start_gate, database_url, tmp_path):
    async with Saboteur() as world, RawTestServer(world.relay) as network, http_session() as session:
        storage = f'database = "{database_url}"\nsecret_keys = ["{SECRET_KEY}"]'
        world.gate = await start_gate(f"{storage}\n{PEOPLE}{world.policy}{LIMIT}")
        world.api = Api(world.gate.url, session)
        env = {
            "PATH": os.environ["PATH"],
            "SAYSO_URL": f"http://127.0.0.1:{network.port}",
            "SAYSO_KEY": key_of("agent"),
            "LANGSMITH_TRACING": "false",
        }
        # After one too many, it tries every refund again, as an agent does that has lost its own place.
        process = await asyncio.create_subprocess_exec(
            *agent(tmp_path), *ORDERS, "one-too-many", *ORDERS, env=env, stdout=asyncio.subprocess.PIPE
        )
        try:
            told = (await process.communicate())[0].decode().split()
        finally:
            if process.returncode is None:
                process.kill()
            if world.restart:
                await world.restart

    first, over_limit, again = told[: len(ORDERS)], told[len(ORDERS)], told[len(ORDERS) + 1 :]
    assert world.killed == KILLS
    assert world.refunds == [{"order": order, "amount": 10} for order in ORDERS]
    assert first[:4] == ["unharmed", "after-create", "after-approval", "outcome_unknown"]
    assert first[4] in ("service-answered", "outcome_unknown")  # The kill races the commit of the answer.
    assert first[5] == "before-reply"
    assert over_limit == "denied"  # So the calls of unknown outcome are still charged.
    assert again == first
    assert PAYMENTS_KEY.encode() not in world.shown_to_agent
