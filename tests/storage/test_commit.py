"""A transition lands whole or not at all, on the right version and on its own side of the deadline."""

import asyncpg
import pytest
from msgspec.structs import replace

from sayso_gate import asking
from sayso_gate.steps.claim import withdraw
from sayso_gate.steps.create import Asked
from sayso_gate.steps.stages import on_timer
from sayso_storage.records import Contents, Job
from tests.support.harness import idle_core

STATE = """SELECT (SELECT version FROM requests), (SELECT count(*) FROM audit_events), (SELECT count(*) FROM outbox),
                  (SELECT sum(open) FROM requester_loads)"""
AS_CREATED = (1, 1, 0, 1)


@pytest.fixture
async def core(database_url, sayso_home):
    async with idle_core(database_url, sayso_home) as core:
        yield core


@pytest.fixture
async def change(core):
    """The withdrawal of a new request, with one event and one job."""
    request, _ = await asking.submit(
        core, Asked(requester="agent", contents=Contents(action={"tool": "t", "args": {}}))
    )
    return replace(withdraw(core.context(), request), jobs=(Job(kind="card", lane="chat", flow="update", payload={}),))


async def state(core):
    return tuple((await core.database.fetch(STATE))[0])


async def test_a_change_lands_once_with_its_event_and_job(core, change):
    assert [await core.requests.commit(change) for _ in range(2)] == [True, False]
    assert await state(core) == (2, 2, 1, 0)


@pytest.mark.parametrize("table", ["audit_events", "outbox"])
async def test_nothing_lands_if_one_row_cannot_be_written(core, change, table):
    await core.database.fetch(f"ALTER TABLE {table} ADD CHECK (false) NOT VALID")
    with pytest.raises(asyncpg.CheckViolationError):
        await core.requests.commit(change)
    assert await state(core) == AS_CREATED
    assert (await core.load(change.after.id)).status == "pending"


async def test_only_a_timer_lands_after_the_deadline_and_never_before_it(core, change):
    timer = on_timer(core.context(), change.before)
    assert not await core.requests.commit(timer)
    core.clock.advance(86400)
    assert not await core.requests.commit(change)
    assert await state(core) == AS_CREATED
    assert await core.requests.commit(timer)
