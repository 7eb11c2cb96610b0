"""A transition lands whole or not at all, on the right version and on its own side of the deadline."""

import asyncpg
import pytest
from msgspec.structs import replace

from sayso_gate.model.action import Action
from sayso_gate.model.change import Job
from sayso_gate.model.request import Contents
from sayso_gate.rules.transitions.claim import withdraw
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.stages import on_timer
from tests.support.harness import idle_services

STATE = """SELECT (SELECT version FROM requests), (SELECT count(*) FROM audit_events), (SELECT count(*) FROM outbox),
                  (SELECT sum(open) FROM requester_loads)"""
AS_CREATED = (1, 1, 0, 1)


@pytest.fixture
async def services(database_url, sayso_home):
    async with idle_services(database_url, sayso_home) as services:
        yield services


@pytest.fixture
async def change(services):
    """The withdrawal of a new request, with one event and one job."""
    request, _ = await services.submissions.submit(Asked(requester="agent", contents=Contents(action=Action("t", {}))))
    return replace(
        withdraw(services.rights.context(), request), jobs=(Job(kind="card", lane="chat", flow="update", payload={}),)
    )


async def state(services):
    return tuple((await services.database.fetch(STATE))[0])


async def test_a_change_lands_once_with_its_event_and_job(services, change):
    assert [await services.requests.store.commit(change) for _ in range(2)] == [True, False]
    assert await state(services) == (2, 2, 1, 0)


@pytest.mark.parametrize("table", ["audit_events", "outbox"])
async def test_nothing_lands_if_one_row_cannot_be_written(services, change, table):
    await services.database.fetch(f"ALTER TABLE {table} ADD CHECK (false) NOT VALID")
    with pytest.raises(asyncpg.CheckViolationError):
        await services.requests.store.commit(change)
    assert await state(services) == AS_CREATED
    assert (await services.requests.load(change.after.id)).status == "pending"


async def test_only_a_timer_lands_after_the_deadline_and_never_before_it(services, change):
    timer = on_timer(services.rights.context(), change.before)
    assert not await services.requests.store.commit(timer)
    services.clock.advance(86400)
    assert not await services.requests.store.commit(change)
    assert await state(services) == AS_CREATED
    assert await services.requests.store.commit(timer)
