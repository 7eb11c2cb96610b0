"""What the tests of bad input share."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from yarl import URL

from tests.support.fuzzing import EFFORT


@pytest.fixture
def fuzz():
    """`await fuzz(strategy, check, examples)` awaits `check` on each example, while this loop serves the gate."""

    async def run(strategy, check, examples):
        loop = asyncio.get_running_loop()

        @settings(max_examples=examples * EFFORT, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(strategy)
        def each(example):
            asyncio.run_coroutine_threadsafe(check(example), loop).result(timeout=20)

        await asyncio.to_thread(each)

    return run


@pytest.fixture
async def send_raw():
    """`await send_raw(gate, data)` writes bytes to a new connection, and gives its reader and writer."""
    async with AsyncExitStack() as stack:

        async def send(gate, data):
            reader, writer = await asyncio.open_connection("127.0.0.1", URL(gate.url).port)
            stack.callback(writer.transport.abort)
            writer.write(data)
            return reader, writer

        yield send
