"""The clock that background work goes by, and the supervisor that keeps it running."""

import asyncio
from datetime import UTC, datetime
from itertools import pairwise
from time import time

from hypothesis import given
from hypothesis import strategies as st

from sayso_gate.engine.clock import Clock
from tests.support.waiting import eventually


async def test_a_task_that_raises_is_logged_reported_and_restarted(gate, caplog):
    async def health(status):
        reply = await gate.call(None, "GET", "/healthz")
        return reply.json if reply.status == status else None

    await gate.services.database.fetch("ALTER TABLE outbox RENAME TO gone")
    gate.services.outbox.wake()
    assert "outbox" in (await eventually(lambda: health(503)))["detail"]
    assert "the task outbox failed" in caplog.text

    await gate.services.database.fetch("ALTER TABLE gone RENAME TO outbox")
    await eventually(lambda: health(200))


@given(st.lists(st.tuples(st.floats(0, 0.5), st.floats(0, 0.5)), min_size=1))
def test_answers_that_are_late_or_out_of_order_never_set_the_clock_back(delays):
    clock, readings = Clock(), []
    for way_there, way_back in delays:
        read_at = time() - way_back
        clock.set(datetime.fromtimestamp(read_at + 3600, UTC), asked_at=read_at - way_there)
        readings.append(clock.now())
    assert all(earlier <= later for earlier, later in pairwise(readings))
    assert readings[0].timestamp() > read_at + 3000  # it does go by the database


def test_the_clock_stands_still_through_a_small_correction():
    clock = Clock()
    before = clock.now()
    clock.set(datetime.fromtimestamp(before.timestamp() - 0.1, UTC), asked_at=before.timestamp())
    assert clock.now() >= before


async def test_a_jump_during_the_work_ends_the_sleep_after_it():
    clock = Clock()
    async with asyncio.timeout(20), clock.then_sleep(3600):
        clock.advance(1)
    assert clock.ahead.total_seconds() == 1
