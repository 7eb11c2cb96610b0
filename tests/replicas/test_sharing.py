"""Several gates on one database share the work, and do none of it twice."""

import asyncio

import pytest

from sayso_gate.features.audit.verify import verify
from sayso_storage.leases import take_lease
from tests.replicas.support import chat_config
from tests.support.chats import CHATS, PLATFORMS, ChatSeat, user_of
from tests.support.harness import TWO_STAGES, running_gate
from tests.support.waiting import eventually, start_waiting


async def test_create_on_one_tap_on_another_and_wait_on_a_third(open_gate):
    async with CHATS["slack-http"]() as chat:
        seat = ChatSeat(chat)
        # The stand-in calls the gate that was configured last.
        creator, waiter, _ = [await open_gate(chat_config(chat), chats=[chat]) for _ in range(3)]
        request = await creator.ask()
        waiting = await start_waiting(waiter, request)
        card = await seat.card(request)
        await chat.tap(card, user_of(chat, "first"), card.button("Approve"))
        assert (await waiting)["status"] == "approved"
        (await creator.claim(request)).expect(200)
        await seat.closed(card)


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_each_card_is_posted_once_and_within_the_rate_limits(database_url, sayso_home, platform):
    async with CHATS[platform]() as chat:
        one, other = (running_gate(database_url, sayso_home, chat_config(chat), chats=[chat]) for _ in range(2))
        async with one as first, other as second:
            requests = await asyncio.gather(first.ask(), second.ask(), first.ask())
            for request in requests:
                await chat.card(request["id"])
    assert [sum(request["id"] in card.text for card in chat.messages) for request in requests] == [1, 1, 1]
    assert chat.breaches == []


async def test_each_timer_fires_once_and_each_event_is_sealed_once(open_gate):
    gates = [await open_gate(TWO_STAGES) for _ in range(3)]
    requests = await asyncio.gather(*(gate.ask() for gate in gates * 5))
    for minutes, state in ((11, {"waiting_for": ["first", "second"]}), (21, {"status": "expired"})):
        for gate in gates:
            gate.clock.advance(minutes * 60)
        for request in requests:
            await gates[0].until(request, **state)
    for request in requests:
        assert [event["kind"] for event in await gates[0].events(request)][1:] == ["escalated", "expired"]

    async def sealed():
        report = await verify(gates[0].services.database, gates[0].services.keys, None)
        return None if report.unsealed else report

    report = await eventually(sealed)
    assert (report.faults, report.sealed) == ([], len(await gates[0].events()))


async def test_a_poller_that_is_cut_off_stops_and_another_takes_over(proxy, database_url, sayso_home, caplog):
    async with (
        CHATS["telegram-polling"]() as chat,
        running_gate(proxy.url, sayso_home, chat_config(chat), chats=[chat]),
    ):
        await chat.until(lambda: chat.updates.polled)
        async with running_gate(database_url, sayso_home, chat_config(chat), chats=[chat]) as heir:
            poller = "SELECT holder FROM leases WHERE name LIKE 'telegram:%'"
            first_poller = await heir.services.database.value(poller)
            proxy.go_silent()
            request = await heir.ask()
            card = await chat.card(request["id"])
            await eventually(lambda: heir.services.database.value(f"{poller} AND holder <> $1", first_poller))
            await chat.tap(card, user_of(chat, "first"), card.button("Approve"))
            assert (await heir.answered(request))["status"] == "approved"
    assert "Conflict" not in caplog.text


async def test_after_postgres_has_lost_the_leases_nobody_works_beside_an_old_holder(gate):
    database = gate.services.database
    assert await take_lease(database, "lane:chat", "old holder", 3600)
    await database.fetch("TRUNCATE leases")  # as crash recovery does
    assert not await take_lease(database, "lane:chat", "rival", 3600)
    await database.fetch("UPDATE leases SET ends_at = ends_at - interval '1 hour'")
    assert await take_lease(database, "lane:chat", "rival", 3600)
