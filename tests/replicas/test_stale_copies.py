"""A replica starts a wait or a claim from the copy that it remembers, which may be old."""

import asyncio
from contextlib import ExitStack
from unittest.mock import AsyncMock, Mock

from sayso_gate.engine.clock import to_last_beat
from sayso_gate.engine.waiters import Waiters
from sayso_gate.model.errors import Outdated
from sayso_storage.requests import search as request_search
from tests.support.harness import PEOPLE

ALLOWING = f"""{PEOPLE}
[tools.deploy]
effect = "read"
[[rules]]
name = "deploys"
when = 'tool == "deploy"'
then = "allow"
"""


async def test_a_wait_that_starts_from_an_old_copy_still_ends(open_gate, monkeypatch):
    gate, replica = await open_gate(), await open_gate()
    monkeypatch.setattr(
        replica.services.requests.listener, "announce", lambda request_id: None
    )  # the notification is lost
    request = await gate.ask()
    (await replica.decide(request, "reject")).expect(200)
    await gate.services.waiters.poll()  # from here on, no new commit makes the poll look

    assert gate.services.requests.store.recent(request["id"]).status == "pending"
    waiting = asyncio.create_task(gate.get(request, wait=60))
    assert (await asyncio.wait_for(waiting, 20))["status"] == "rejected"


async def test_a_recheck_asked_for_during_a_poll_is_kept_for_the_next(gate, monkeypatch):
    request, other = await gate.approved(), await gate.ask()
    waiters = Waiters(gate.services.database, gate.services.rights, gate.clock)
    await waiters.poll()
    look = request_search.no_longer_pending
    waiters.recheck(request["id"])  # by a waiter that has left since
    with ExitStack() as waits:
        wakeups = []

        def look_as_a_wait_starts(database, ids):
            if other["id"] in ids and not wakeups:
                wakeups.append(waits.enter_context(waiters.watch(request["id"], 60)))
                waiters.recheck(request["id"])
            return look(database, ids)

        monkeypatch.setattr(request_search, "no_longer_pending", look_as_a_wait_starts)
        waits.enter_context(waiters.watch(other["id"], 60))
        waiters.recheck(other["id"])
        await waiters.poll()
        await waiters.poll()
        assert wakeups[0].done()


async def test_an_old_copy_that_passed_unasked_does_not_spare_a_later_approval_the_rewind_check(open_gate, monkeypatch):
    gate, replica = await open_gate(ALLOWING), await open_gate(ALLOWING)
    monkeypatch.setattr(replica.services.requests.listener, "announce", lambda request_id: None)
    request = await gate.ask()
    assert (await replica.claim(request, action_digest="sha256:changed")).refusal == (409, "stale")
    revised = (await replica.post(request, "revise", {"revision": 1, "action": request["action"]})).expect(200)
    (await replica.decide(revised)).expect(200)

    assert gate.services.requests.store.recent(request["id"]).status == "approved"
    gate.services.requests.store.required_head = Mock(return_value=None)
    await gate.claim(revised)
    gate.services.requests.store.required_head.assert_called_once()


async def test_a_wait_gives_no_answer_under_rights_that_are_no_longer_in_force(gate, monkeypatch):
    request = await gate.ask()
    monkeypatch.setattr(gate.services.epochs, "confirm", AsyncMock(side_effect=Outdated))
    for who, seconds in (("agent", 0), ("agent", 0.01), ("first", 60)):
        assert (await gate.call(who, "GET", f"/v1/requests/{request['id']}?wait={seconds}")).status == 503


async def test_long_waits_that_start_apart_end_together_and_never_late(monkeypatch):
    for now, seconds in ((100.125, 59.875), (100.25, 59.75), (100.5, 60)):
        with monkeypatch.context() as patch:
            patch.setattr(asyncio, "get_running_loop", Mock(return_value=Mock(time=Mock(return_value=now))))
            assert to_last_beat(60) == seconds
