"""The clock is set back an hour. The database's cannot be, so what it has stamped is moved an hour ahead instead."""

from datetime import UTC, datetime, timedelta
from time import time

import pytest

from sayso_gate.engine.clock import Clock
from sayso_gate.model.change import Job
from sayso_storage import leases, outbox, rate_limits
from tests.support.harness import idle_services
from tests.support.waiting import eventually

HOUR = timedelta(hours=1)


@pytest.fixture
async def database(database_url, sayso_home):
    async with idle_services(database_url, sayso_home) as services:
        yield services.database


def test_the_gate_keeps_the_databases_time_whichever_clock_is_set_back(monkeypatch, caplog):
    clock = Clock()
    before = clock.now()

    monkeypatch.setattr("sayso_gate.engine.clock.time", lambda: time() - 3600)
    clock.set(datetime.now(UTC), asked_at=time())  # asked before the step, and answered after it
    assert before <= clock.now() < before + HOUR / 2
    assert "This machine's clock has been set back" in caplog.text

    clock.set(datetime.now(UTC) - HOUR, asked_at=time() - 3600)
    assert clock.now() < before - HOUR / 2
    assert "The database's clock has been set back" in caplog.text


async def test_a_lease_lasts_one_more_term_and_no_longer(database):
    assert await leases.take_lease(database, "work", "dead holder", 60)
    await database.fetch("UPDATE leases SET ends_at = ends_at + $1", HOUR)
    assert not await leases.take_lease(database, "work", "rival", 60)  # the holder may still be at work
    await database.fetch("UPDATE leases SET ends_at = ends_at - interval '61 seconds'")
    assert await leases.take_lease(database, "work", "rival", 60)

    await database.fetch("UPDATE leases SET ends_at = now() + $1 WHERE name = '(grace)'", HOUR)
    await eventually(lambda: leases.take_lease(database, "other work", "rival", 0.05), bool)


async def test_bookings_and_pauses_last_no_longer_than_they_were_made_for(database):
    await rate_limits.book_time(database, "chat", 1)
    for key in ("pause", "renewed pause"):
        await rate_limits.block_time(database, key, 0.05)
    await database.fetch("UPDATE rate_limits SET free_at = free_at + $1", HOUR)

    await rate_limits.block_time(database, "renewed pause", 5)
    assert await rate_limits.book_time(database, "chat", 1) <= 2
    assert await rate_limits.time_blocked(database, "renewed pause") <= 5
    await eventually(lambda: rate_limits.time_blocked(database, "pause"), lambda seconds: seconds <= 0)


async def test_a_retry_is_not_put_off(database):
    now = datetime.now(UTC)
    await outbox.enqueue(database, [Job(kind="card", lane="chat", flow="post", payload={})])
    job = await outbox.next_job(database, "chat", "", now)
    await outbox.postpone(database, job, now, timedelta(seconds=30), attempts=1, failure="502")

    assert await outbox.due_lanes(database, now) == []
    assert await outbox.due_lanes(database, now - HOUR) == ["chat"]
    assert (await outbox.next_job(database, "chat", "", now - HOUR)).id == job.id
