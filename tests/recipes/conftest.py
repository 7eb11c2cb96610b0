"""A gate, and a webhook receiver that it may call."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.harness import REVIEWERS, key_of
from tests.support.waiting import eventually


@pytest.fixture
def recipes():
    return Path(__file__).parents[2] / "examples" / "recipes"


@pytest.fixture
async def receiver():
    """Queues each callback as (path and query, body)."""
    calls = asyncio.Queue()

    async def receive(request):
        calls.put_nowait((request.path_qs, await request.json()))
        return web.Response()

    app = web.Application()
    app.router.add_post("/{path:.*}", receive)
    async with TestServer(app) as server:
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.port}", calls=calls)


@pytest.fixture
async def gate(open_gate, receiver):
    return await open_gate(f"""{REVIEWERS}
[requesters.agent]
key = "{key_of("agent")}"
callback_urls = ["{receiver.url}/api/webhook/", "{receiver.url}/webhook-waiting/"]
[tools.refund]
editable = {{ amount = "new <= old" }}
""")


@pytest.fixture
def asked(gate):
    """`await asked()` gives the only request, once there is one."""

    async def only_request():
        page = await eventually(lambda: gate.call("agent", "GET", "/v1/requests"), lambda got: got.json["items"])
        [request] = page.json["items"]
        return await gate.get(request)

    return only_request
