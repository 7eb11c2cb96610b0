"""The three ways in which a waiter is woken. Each test leaves only one of them working."""

from unittest.mock import AsyncMock

import pytest

from sayso_storage.db.listener import TOPIC, Listener
from tests.support.waiting import eventually, start_waiting

LISTENERS = f"FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%{TOPIC}%'"


@pytest.fixture
def blind_poll(monkeypatch):
    monkeypatch.setattr("sayso_storage.requests.search.no_longer_pending", AsyncMock(return_value=[]))


@pytest.fixture
def lost_notifications(monkeypatch):
    monkeypatch.setattr(Listener, "announce", lambda self, request_id: None)


@pytest.fixture
async def listening_pair(open_gate, monkeypatch):
    # With no ping, LISTEN stays the connection's last query, and a lost connection is not noticed.
    monkeypatch.setattr("sayso_storage.db.listener.PING_SECONDS", 3600)
    gate, replica = await open_gate(), await open_gate()
    await eventually(lambda: gate.services.database.value(f"SELECT count(*) = 2 {LISTENERS} AND state = 'idle'"))
    return gate, replica


async def status_heard(*, answered_on, waiting_on):
    request = await answered_on.ask()
    waiting = await start_waiting(waiting_on, request)
    (await answered_on.decide(request)).expect(200)
    return (await waiting)["status"]


async def test_a_commit_wakes_the_waiters_of_its_own_replica(blind_poll, lost_notifications, gate):
    assert await status_heard(answered_on=gate, waiting_on=gate) == "approved"


async def test_a_notification_wakes_a_waiter_on_another_replica(blind_poll, listening_pair):
    gate, replica = listening_pair
    assert await status_heard(answered_on=gate, waiting_on=replica) == "approved"


async def test_the_poll_wakes_a_waiter_whose_notification_is_lost(lost_notifications, open_gate):
    assert await status_heard(answered_on=await open_gate(), waiting_on=await open_gate()) == "approved"


async def test_the_poll_wakes_a_waiter_whose_listener_is_dead(listening_pair):
    gate, replica = listening_pair
    await gate.services.database.fetch(f"SELECT pg_terminate_backend(pid) {LISTENERS}")
    assert await status_heard(answered_on=gate, waiting_on=replica) == "approved"
