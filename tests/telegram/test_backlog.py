"""Many updates in one batch."""

import asyncio

import pytest

from sayso_storage.db.errors import DatabaseUnavailable
from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.harness import running_gate


@pytest.fixture
async def gate(telegram, database_url, sayso_home):
    here, there = (f"telegram:{user}" for user in telegram.users[:2])
    config = reviewer_tables(telegram) + requester_tables(
        here=[stage("first", notify=[here])],
        there=[stage("second", notify=[there])],
        both=[stage("first", "second", notify=[here, there])],
    )
    async with running_gate(database_url, sayso_home, config, chats=[telegram]) as gate:
        yield gate


async def test_a_stuck_tap_holds_up_only_its_chat_and_request_and_is_not_confirmed(telegram, gate, monkeypatch):
    stuck, behind, elsewhere = [await gate.ask(who=who) for who in ("both", "here", "there")]
    taps = [
        (await telegram.card(request["id"], chat=user), user, verb)
        for request, user, verb in [
            (stuck, "1001", "Reject"),
            (elsewhere, "1002", "Approve"),
            (behind, "1001", "Approve"),
            (stuck, "1002", "Approve"),
        ]
    ]
    decide, is_stuck, outage = gate.services.decisions.decide, asyncio.Event(), asyncio.Event()

    # A locked row would not do: commits share one queue, so it holds up every tap until the statement times out.
    async def stall_once(request_id, decision):
        if request_id == stuck["id"] and not is_stuck.is_set():
            is_stuck.set()
            await outage.wait()
            raise DatabaseUnavailable("the connection was lost")
        return await decide(request_id, decision)

    monkeypatch.setattr(gate.services.decisions, "decide", stall_once)
    ids, (rejection, free, *held) = zip(
        *(telegram.leave_tap(card, user, card.button(verb)) for card, user, verb in taps), strict=True
    )
    await is_stuck.wait()
    await telegram.until(lambda: free.answered)
    assert [tap.answered for tap in (rejection, *held)] == [False, False, False]
    outage.set()
    await telegram.until(lambda: rejection.answered)
    assert [tap.answered for tap in held] == [False, False]
    assert tuple(telegram.updates.waiting()) == ids

    await telegram.until(lambda: not telegram.updates.waiting())
    statuses = [(await gate.get(request))["status"] for request in (stuck, behind, elsewhere)]
    assert statuses == ["rejected", "approved", "approved"]
