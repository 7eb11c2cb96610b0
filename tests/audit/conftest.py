"""A short trail, sealed by a gate that has since stopped."""

import pytest

from sayso_gate.features.audit.head import HEAD_FILE, read_head
from sayso_gate.features.audit.verify import verify
from tests.support.harness import idle_services, running_gate


@pytest.fixture
def run_once(database_url, sayso_home):
    """Start a gate, have one request approved and claimed, and stop it."""

    async def run(**options):
        async with running_gate(database_url, sayso_home, **options) as gate:
            (await gate.claim(await gate.approved())).expect(200)

    return run


@pytest.fixture
async def services(run_once, database_url, sayso_home):
    """Six events under at least two seals, with no sealer running."""
    await run_once()
    await run_once()
    async with idle_services(database_url, sayso_home) as services:
        yield services


@pytest.fixture
def check(sayso_home):
    return lambda services: verify(services.database, services.keys, read_head(sayso_home / HEAD_FILE))
