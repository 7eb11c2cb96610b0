"""A desk for each test, with a gate of its own."""

import os
from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer

from tests.hosts.desk import Desk, ScriptedModel
from tests.support.harness import PEOPLE, running_gate


@pytest.fixture(autouse=True)
def _only_without_a_network():
    if "SAYSO_TEST_HOSTS" not in os.environ:
        pytest.skip("real coding agents run only under `make test-hosts`, which cuts them off from the network")


@pytest.fixture
async def gate_lifetime():
    """Closing it stops the gate."""
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def open_desk(gate_lifetime, database_url, sayso_home, tmp_path):
    """`await open_desk(host, *options)` gives a desk where `sayso hook install` has run with those options."""
    async with AsyncExitStack() as stack:

        async def start(host, *options, policy="", hooked=True):
            gate = await gate_lifetime.enter_async_context(running_gate(database_url, sayso_home, PEOPLE + policy))
            model = ScriptedModel(host)
            server = await stack.enter_async_context(RawTestServer(model.respond))
            desk = Desk(host, gate, tmp_path, model, f"http://127.0.0.1:{server.port}")
            if hooked:
                await desk.hook("install", *options)
            return desk

        yield start
