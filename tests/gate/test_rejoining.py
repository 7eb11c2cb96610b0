"""A caller whose repeats share no key can still find its way back to its request."""

import asyncio

CALL = {"action": {"tool": "deploy", "args": {"service": "web"}}, "workflow": "run-1", "rejoin": True}


async def send(gate, status, who="agent", **changes):
    return (await gate.call(who, "POST", "/v1/requests", CALL | changes)).expect(status)


async def test_a_repeat_rejoins_its_request_until_that_is_claimed(gate):
    first = await send(gate, 201)
    assert (await send(gate, 200))["id"] == first["id"]
    await gate.decide(first)
    assert (await send(gate, 200))["status"] == "approved"
    (await gate.claim(first)).expect(200)
    assert (await send(gate, 201))["status"] == "pending"


async def test_another_requester_workflow_or_action_does_not(gate):
    await send(gate, 201)
    await send(gate, 201, who="other")
    await send(gate, 201, workflow="run-2")
    await send(gate, 201, action={"tool": "deploy", "args": {"service": "db"}})


async def test_feedback_given_between_two_calls_reaches_the_second(gate):
    await gate.decide(await send(gate, 201), "replan", comment="Use staging")
    repeat = await send(gate, 200)
    assert (repeat["status"], repeat["comment"]) == ("replan", "Use staging")
    gate.clock.advance(601)
    await send(gate, 201)


async def test_a_replayed_key_gets_its_own_request_and_not_a_later_approval(gate):
    def send_with_key():
        return gate.call("agent", "POST", "/v1/requests", CALL, headers={"Idempotency-Key": "call-1"})

    first = (await send_with_key()).expect(201)
    await gate.decide(first)
    (await gate.claim(first)).expect(200)
    await gate.decide(await send(gate, 201))
    assert (await send_with_key()).expect(200)["id"] == first["id"]


async def test_a_learned_approval_is_rejoined_only_once_it_has_gone_stale(gate):
    read = {"tool": "read_file", "args": {"path": "a.txt"}, "workspace": "/data/x"}
    for _ in range(3):
        await gate.decide(await send(gate, 201, action=read, rejoin=False))
    await send(gate, 201, action=read)
    learned = await send(gate, 201, action=read)
    assert learned["decided_by"] == ["learned"]
    assert (await gate.claim(learned, action_digest=(await gate.ask())["action_digest"])).refusal == (409, "stale")
    assert (await send(gate, 200, action=read))["id"] == learned["id"]


async def test_replaying_a_call_that_rejoined_makes_no_second_request(gate):
    first = await send(gate, 201)
    second_call = {"headers": {"Idempotency-Key": "second"}}
    (await gate.call("agent", "POST", "/v1/requests", CALL, **second_call)).expect(200)
    await gate.decide(first)
    (await gate.claim(first)).expect(200)
    replay = (await gate.call("agent", "POST", "/v1/requests", CALL, **second_call)).expect(200)
    assert (replay["id"], replay["status"]) == (first["id"], "claimed")


async def test_equal_calls_at_once_make_one_request_even_across_replicas(open_gate):
    gates = [await open_gate(), await open_gate()]
    for run in range(10):
        body = {"action": {"tool": "deploy", "args": {}}, "workflow": f"run {run}", "rejoin": True}
        replies = await asyncio.gather(*(gate.call("agent", "POST", "/v1/requests", body) for gate in gates * 3))
        assert sorted(reply.status for reply in replies) == [200] * 5 + [201]
        assert len({reply.json["id"] for reply in replies}) == 1


async def test_an_open_request_is_rejoined_though_the_clock_was_set_back(gate):
    gate.clock.advance(3600)
    (await gate.post(await send(gate, 201), "withdraw")).expect(200)
    gate.clock.advance(-3600)
    still_open = await send(gate, 201)
    assert (await send(gate, 200))["id"] == still_open["id"]
