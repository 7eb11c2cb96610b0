"""Batches: made and decided in one commit, while each item stays an ordinary request."""

import asyncio

from sayso_gate.model.learning import EVERYONE
from tests.support.clock import StillClock
from tests.support.harness import PEOPLE, running_gate

CONFIG = f"""{PEOPLE}
[routes.default]
claim_within = "5m"
stages = [{{ reviewers = ["first"], timeout = "1h" }}]
[routes.finance]
stages = [{{ reviewers = ["second"], timeout = "1h" }}]
[tools.refund]
editable = {{ amount = "new > 0" }}
[tools.credit]
amount_arg = "amount"
[tools.lookup]
effect = "read"
[[rules]]
name = "wires"
when = 'tool == "wire"'
then = "ask"
route = "finance"
[[rules]]
name = "credits"
when = 'tool == "credit"'
then = "allow"
[[limits]]
name = "daily credits"
when = 'tool == "credit"'
sum = "amount"
max = 100
window = "24h"
then = "ask"
"""


def item(tool="refund", **args):
    return {"action": {"tool": tool, "args": args}}


async def send(gate, items, *, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else None
    return await gate.call("agent", "POST", "/v1/batches", {"items": items, **fields}, headers=headers)


async def make(gate, items, **fields):
    return (await send(gate, items, **fields)).expect(201)


async def read(gate, batch, who="agent", wait=0):
    return await gate.call(who, "GET", f"/v1/batches/{batch['id']}?wait={wait}")


async def decide(gate, batch, verb="approve", who="first", **fields):
    body = {"verb": verb, "digest": batch["digest"], **fields}
    return await gate.call(who, "POST", f"/v1/batches/{batch['id']}/decisions", body)


def statuses(batch):
    return [each["status"] for each in batch["items"]]


async def test_a_batch_is_stored_whole_or_not_at_all(open_gate):
    gate = await open_gate(CONFIG.replace("[requesters.other]", "max_open = 3\n[requesters.other]"))
    with_callback = item() | {"callback": {"url": "http://127.0.0.1:1/"}}
    for items, status, words in [
        ([], 422, "has 0"),
        ([item()] * 101, 422, "has 101"),
        ([item(), {"action": {}}], 422, "items[1]"),
        ([item(), item() | {"rejoin": True}], 422, "items[1]"),
        ([item(), with_callback], 422, "items[1]"),
        ([item()] * 4, 429, "items[3]"),
    ]:
        assert words in (await send(gate, items)).expect(status)["detail"]
    assert not await gate.services.database.fetch("SELECT FROM requests")
    assert "created" not in [event["kind"] for event in await gate.events()]

    replies = await asyncio.gather(*(send(gate, [item()] * 3, key="once") for _ in range(2)))
    assert sorted(reply.status for reply in replies) == [200, 201]
    assert replies[0].json == replies[1].json
    assert len({each["id"] for each in replies[0].json["items"]}) == 3
    assert (await send(gate, [item()] * 2, key="once")).expect(422)["code"] == "key_reused"


async def test_a_decision_covers_what_its_reviewer_saw_and_may_decide(open_gate):
    gate = await open_gate(CONFIG)
    batch = await make(gate, [item(amount=5), item(amount=6), item("wire")], summary="Outage", workflow="w")
    one, two, wire = batch["items"]
    assert (await read(gate, batch)).expect(200) == batch
    (await read(gate, batch, "other")).expect(404)
    (await decide(gate, batch, who="agent")).expect(403)
    assert (await decide(gate, batch, **{"except": ["nothing"]})).expect(422)["code"] == "unknown_item"

    (await gate.decide(one, "edit", args={"amount": 4})).expect(200)
    assert (await decide(gate, batch)).expect(409)["code"] == "wrong_digest"
    seen = (await read(gate, batch, "first")).expect(200)
    assert ([each["id"] for each in seen["items"]], seen["summary"]) == ([one["id"], two["id"]], "Outage")
    assert statuses((await decide(gate, seen, **{"except": [two["id"]]})).expect(200)) == ["approved", "pending"]

    whole = (await read(gate, batch)).expect(200)
    waiting = asyncio.create_task(read(gate, batch, wait=30))
    for _ in range(2):
        (await decide(gate, whole, "reject")).expect(200)
    (await decide(gate, whole, who="second")).expect(200)
    assert statuses((await waiting).expect(200)) == ["approved", "rejected", "approved"]
    (await decide(gate, whole, "reject", who="second")).expect(409)
    assert {event["batch"] for event in await gate.events(wire)} == {batch["id"]}
    assert statuses(await make(gate, [item(amount=6), item(amount=7)], workflow="w")) == ["rejected", "pending"]


async def test_an_edit_that_overtakes_a_decision_leaves_every_item_pending(open_gate, monkeypatch):
    gate = await open_gate(CONFIG)
    batch = await make(gate, [item(amount=5), item(amount=6)])
    store = gate.services.requests.store
    commit_together = store.commit_together

    async def after_an_edit(changes):
        (await gate.decide(batch["items"][1], "edit", args={"amount": 600})).expect(200)
        return await commit_together(changes)

    monkeypatch.setattr(store, "commit_together", after_an_edit)
    (await decide(gate, batch)).expect(409)
    assert statuses((await read(gate, batch)).expect(200)) == ["pending", "pending"]


async def test_equal_items_under_a_new_key_do_not_get_the_earlier_batch(open_gate):
    gate = await open_gate(CONFIG)
    first, again, other = ([item(amount=5) | {"key": key} for key in keys] for keys in ("ab", "ab", "ac"))
    batch = await make(gate, first)
    assert (await send(gate, again)).expect(200)["id"] == batch["id"]
    assert (await send(gate, other)).expect(422)["code"] == "key_reused"


async def test_limits_count_the_earlier_items(open_gate):
    gate = await open_gate(CONFIG)
    batch = await make(gate, [item("credit", amount=50)] * 4)
    assert statuses(batch) == ["approved", "approved", "pending", "pending"]
    [use] = (await read(gate, batch, "first")).expect(200)["items"][2]["limits"]
    assert use["over"]
    (await gate.claim(batch["items"][0])).expect(200)
    assert statuses(await make(gate, [item("credit", amount=50)] * 2)) == ["approved", "pending"]


async def test_a_batch_teaches_a_pattern_once(open_gate):
    gate = await open_gate(CONFIG)

    async def lessons(batch):
        sql = "SELECT kind FROM marks WHERE batch = $1 AND family IS NOT NULL ORDER BY id"
        return [row["kind"] for row in await gate.services.database.fetch(sql, batch["id"])]

    together, singly, mixed = [await make(gate, [item("lookup", order=n) for n in range(4)]) for _ in range(3)]
    (await decide(gate, together)).expect(200)
    for reply in await asyncio.gather(*map(gate.decide, singly["items"])):
        reply.expect(200)
    for each, verb in zip(mixed["items"], ["approve", "reject", "reject", "approve"], strict=True):
        (await gate.decide(each, verb)).expect(200)
    assert await lessons(together) == await lessons(singly) == ["approved"]
    assert await lessons(mixed) == ["approved", "rejected"]


async def test_the_steps_of_a_plan_wait_their_turn_until_it_is_abandoned(open_gate):
    gate = await open_gate(CONFIG, clock=StillClock())
    plan = await make(gate, [item(step=number) for number in range(4)])
    (await decide(gate, plan)).expect(200)
    for step in plan["items"][:2]:
        (await gate.claim(step)).expect(200)
        gate.clock.advance(8 * 60)
        (await gate.post(step, "outcome", {"ok": True})).expect(200)
    (await gate.claim(plan["items"][2])).expect(200)
    gate.clock.advance(11 * 60)
    assert (await gate.claim(plan["items"][3])).expect(409)["code"] == "expired"


async def test_a_halt_ends_a_batch_and_denies_the_next(open_gate):
    gate = await open_gate(CONFIG)
    batch = await make(gate, [item(), item("credit", amount=1)])
    (await gate.call("first", "POST", "/v1/halt", {"requester": "agent"})).expect(200)
    (await decide(gate, batch)).expect(409)
    assert statuses(await make(gate, [item(), item("credit", amount=1)])) == ["denied", "denied"]


async def test_a_large_batch_keeps_its_secrets_and_is_erased(open_gate):
    gate = await open_gate(CONFIG)
    secret = "hunter2-9f8e7d6c5b4a"
    items = [item(note="word " * 8000), item(password=secret), item("credit", amount=500)]
    batch = await make(gate, items, summary=f"Outage, as {secret}", workflow="w")
    decided = (await decide(gate, batch, "reject")).expect(200)
    assert statuses(decided) == ["rejected"] * 3
    assert decided["summary"].startswith("Outage")
    assert secret not in str(decided)

    await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
    erased = (await read(gate, batch)).expect(200)
    assert (statuses(erased), erased["summary"], erased["workflow"]) == (["rejected"] * 3, None, None)


async def test_another_gate_takes_over_a_waiting_batch_and_keeps_to_the_quorum(database_url, sayso_home, open_gate):
    config = f'{PEOPLE}[routes.default]\nquorum = 2\nstages = [{{ reviewers = ["first", "second"], timeout = "1h" }}]'
    async with running_gate(database_url, sayso_home, config) as gate:
        batch = await make(gate, [item()] * 2)
        for _ in range(2):
            assert statuses((await decide(gate, batch)).expect(200)) == ["pending"] * 2
    gate = await open_gate(config)
    assert statuses((await decide(gate, batch, who="second")).expect(200)) == ["approved"] * 2


async def test_a_short_answer_keeps_only_what_names_each_item(open_gate):
    gate = await open_gate(CONFIG)
    prefer = {"Prefer": "wait=5, Return=minimal"}
    made = (await gate.call("agent", "POST", "/v1/batches", {"items": [item()]}, headers=prefer)).expect(201)
    [whole] = (await read(gate, made)).expect(200)["items"]
    kept = ("id", "status", "revision", "digest", "action_digest", "expires_at")
    assert made["items"] == [{name: whole[name] for name in kept}]
    body = {"verb": "approve", "digest": made["digest"]}
    decided = await gate.call("first", "POST", f"/v1/batches/{made['id']}/decisions", body, headers=prefer)
    [after] = (await read(gate, made)).expect(200)["items"]
    assert decided.expect(200)["items"] == [{name: after[name] for name in (*kept, "decided_by")}]
    assert after["status"] == "approved"
