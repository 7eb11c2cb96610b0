"""A gate whose way to Postgres can be broken."""

import pytest

from sayso_bot.demo.drill.proxy import PostgresProxy
from tests.support.harness import running_gate


@pytest.fixture
async def proxy(database_url):
    async with PostgresProxy(database_url) as proxy:
        yield proxy


@pytest.fixture
async def remote_gate(proxy, sayso_home):
    async with running_gate(proxy.url, sayso_home) as gate:
        yield gate
