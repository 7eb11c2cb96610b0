"""Many updates in one batch."""

import pytest

from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.harness import running_gate
from tests.support.postgres import connected
from tests.support.waiting import eventually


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


async def test_a_stuck_tap_holds_up_only_its_chat_and_request_and_is_not_confirmed(telegram, gate):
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
    blocked = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"

    async with connected(gate.database_url) as connection, connection.transaction():
        await connection.execute("SELECT FROM requests WHERE id = $1 FOR UPDATE", stuck["id"])
        ids, (rejection, free, *held) = zip(
            *(telegram.leave_tap(card, user, card.button(verb)) for card, user, verb in taps), strict=True
        )
        await telegram.until(lambda: free.answered)
        committer = await eventually(lambda: connection.fetchval(blocked))
        await connection.execute("SELECT pg_terminate_backend($1)", committer)
        await telegram.until(lambda: rejection.answered)
        assert [tap.answered for tap in held] == [False, False]
        assert tuple(telegram.updates.waiting()) == ids

    await telegram.until(lambda: not telegram.updates.waiting())
    statuses = [(await gate.get(request))["status"] for request in (stuck, behind, elsewhere)]
    assert statuses == ["rejected", "approved", "approved"]
