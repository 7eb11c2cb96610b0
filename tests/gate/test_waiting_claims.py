"""A claim that waits lands with its approval, under all the guards of a claim."""

import asyncio

from sayso_storage.audit.chain import Seal
from sayso_storage.db.errors import DatabaseUnavailable
from tests.gate.test_charges import REFUNDS, refund
from tests.support.waiting import eventually

COMMITS = "SELECT sum(commits) FROM requester_loads"


async def park(gate, request, **fields):
    body = {name: request[name] for name in ("revision", "action_digest")} | {"claim_key": "a-claim-key-for-tests"}
    waiting = gate.services.waiters._waiting
    earlier = len(waiting.get(request["id"], ()))
    claiming = asyncio.create_task(gate.post(request, "claim?wait=30", body | fields))

    async def is_parked():
        return len(waiting.get(request["id"], ())) > earlier

    await eventually(is_parked)
    return claiming


async def test_one_commit_holds_the_approval_and_the_claim_and_only_that_key_can_repeat_it(gate):
    request = await gate.ask()
    claiming = await park(gate, request)
    assert (await gate.decide(request)).expect(200)["status"] == "approved"
    assert (await claiming).expect(200)["request"]["status"] == "claimed"
    assert await gate.services.database.value(COMMITS) == 2
    assert await gate.services.database.value("SELECT sum(open) FROM requester_loads") == 0
    (await gate.claim(request, claim_key="a-claim-key-for-tests")).expect(200)
    assert (await gate.claim(request)).refusal == (409, "claimed")


async def test_a_claim_of_another_action_voids_the_approval(gate):
    request = await gate.ask()
    claiming = await park(gate, request, action_digest="sha256:changed")
    (await gate.decide(request)).expect(200)
    assert (await claiming).refusal == (409, "stale")


async def test_an_approval_that_loses_to_a_rejection_claims_nothing(open_gate, monkeypatch):
    gate, replica = await open_gate(), await open_gate()
    monkeypatch.setattr(replica.services.requests.listener, "announce", lambda request_id: None)
    request = await gate.ask()
    claiming = await park(gate, request)
    (await replica.decide(request, "reject")).expect(200)
    assert (await gate.decide(request)).refusal == (409, "rejected")
    assert (await claiming).refusal == (409, "rejected")


async def test_a_wait_that_runs_out_during_the_commit_hears_that_it_won(gate, monkeypatch):
    request, store, loaded = await gate.ask(), gate.services.requests.store, asyncio.Event()
    claiming, commit, get = await park(gate, request), store.commit, store.get

    async def noting_get(request_id):
        found = await get(request_id)
        loaded.set()
        return found

    async def late_commit(change):
        monkeypatch.setattr(store, "get", noting_get)
        gate.services.waiters.wake(request["id"])
        await loaded.wait()
        return await commit(change)

    monkeypatch.setattr(store, "commit", late_commit)
    (await gate.decide(request)).expect(200)
    (await claiming).expect(200)


async def test_a_claim_whose_commit_lost_its_reply_hears_that_it_won(gate, monkeypatch):
    request, database = await gate.ask(), gate.services.database
    claiming, fetch = await park(gate, request), database.fetch

    async def losing_the_reply(sql, *args):
        rows = await fetch(sql, *args)
        if "commit_changes" in sql:
            raise DatabaseUnavailable("the reply was lost")
        return rows

    monkeypatch.setattr(database, "fetch", losing_the_reply)
    assert (await gate.decide(request)).status == 503
    await gate.services.waiters.poll()
    (await claiming).expect(200)
    assert [event["kind"] for event in await gate.events(request)] == ["created", "approved", "claimed"]


async def test_of_two_claims_that_wait_one_wins(gate):
    request = await gate.ask()
    claims = [await park(gate, request), await park(gate, request, claim_key="a-rival-key-for-tests")]
    (await gate.decide(request)).expect(200)
    assert sorted(reply.status for reply in await asyncio.gather(*claims)) == [200, 409]


async def test_the_claim_is_charged_and_one_that_does_not_fit_leaves_the_approval_void(open_gate):
    gate = await open_gate(REFUNDS)
    first, second = await refund(gate, 600), await refund(gate, 600)
    claims = [await park(gate, first), await park(gate, second)]
    for request in (first, second):
        (await gate.decide(request, who="second")).expect(200)
    (await claims[0]).expect(200)
    assert (await claims[1]).refusal == (409, "stale")


async def test_the_approval_lands_alone_while_the_trail_lacks_its_head(gate):
    request = await gate.ask()
    claiming = await park(gate, request)
    gate.services.requests.store.required_head = lambda: Seal(10**6, b"", b"a head that the trail lacks", b"")
    (await gate.decide(request)).expect(200)
    assert (await claiming).status == 503
    assert (await gate.get(request))["status"] == "approved"
