"""`execute`: a call is sent once at most, and what the gate says of it is true."""

import asyncio
import ssl
from decimal import Decimal

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sayso import verify_receipt
from sayso_bot.server import process
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Conflict
from sayso_gate.model.execution import Attempt
from sayso_gate.model.learning import EVERYONE
from sayso_gate.model.request import Contents
from sayso_gate.rules.transitions.create import Asked
from sayso_gate.rules.transitions.execute import begin
from sayso_storage.db.errors import DatabaseUnavailable
from tests.browser.tls import write_certificate
from tests.gate.test_charges import used
from tests.support.harness import AGENT, PEOPLE, running_gate
from tests.support.waiting import eventually


class Payments:
    """Answers with the status that the order is named after, once `answering` is set."""

    def __init__(self):
        self.calls = []
        self.answering = asyncio.Event()
        self.answering.set()

    async def handle(self, request):
        self.calls.append(request.path)
        await self.answering.wait()
        if request.path == "/drop":
            request.transport.abort()
            return web.Response()
        return web.Response(status=int(request.path[1:]), text=f"receipt number {len(self.calls)}")

    async def hold(self, gate, request):
        """A task that executes the request, returned once its call is here."""
        self.answering.clear()
        seen, task = len(self.calls), asyncio.create_task(execute(gate, request))
        await eventually(lambda: len(self.calls) > seen)
        return task


@pytest.fixture
async def payments():
    service = Payments()
    async with RawTestServer(service.handle) as service.server:
        service.config = f"""{PEOPLE}
[tools.refund]
effect = "purchase"
amount_arg = "amount"
params = {{ order = "string", amount = "number" }}
call = {{ method = "POST", url = "http://127.0.0.1:{service.server.port}/{{order}}" }}
[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount <= 50'
then = "allow"
[[limits]]
name = "refunds"
when = 'tool == "refund"'
sum = "amount"
max = 200
window = "24h"
then = "deny"
"""
        yield service
        service.answering.set()


@pytest.fixture
async def gate(open_gate, payments):
    return await open_gate(payments.config)


def refund(gate, order="200", amount=10, **fields):
    return gate.ask("refund", {"order": order, "amount": amount}, **fields)


def execute(gate, request, query="", **options):
    return gate.post(request, f"execute{query}", **options)


async def total(gate):
    return sum((await used(gate, "refunds")).values(), Decimal(0))


async def kinds(gate, request):
    return [event["kind"] for event in await gate.events(request)]


async def test_racing_callers_on_two_replicas_share_one_call_and_its_result(gate, open_gate, payments):
    replica, request = await open_gate(payments.config), await refund(gate, claim_key="ignored")
    assert (request["status"], "receipt" in request) == ("approved", False)
    payments.answering.clear()
    racing = asyncio.gather(*(execute(each, request) for each in (gate, replica) * 4))
    await eventually(lambda: payments.calls)
    state = await gate.services.requests.load(request["id"])
    assert all([await each.services.sending.is_alive(state.attempt) for each in (gate, replica)])
    payments.answering.set()

    first, *others = [reply.expect(200) for reply in await racing]
    assert first["result"] == {"status": 200, "body": "receipt number 1", "cut": False}
    assert first["request"]["status"] == "succeeded"
    assert others == [first] * 7
    assert payments.calls == ["/200"]
    assert (await execute(gate, request, who="other")).refusal == (404, "not_found")
    events = await gate.events(request)
    assert [event["kind"] for event in events] == ["created", "claimed", "succeeded"]
    assert (events[-1]["called_by"], events[-1]["answer"]) == ("gate", 200)
    assert "receipt number" not in str(events)
    *_, last = rows = [row async for row in export(gate.services.database, Filter())]
    claims = verify_receipt(first["receipt"], (await gate.call(None, "GET", "/.well-known/jwks.json")).json, trail=rows)
    assert (last["approvers"], last["action_digest"]) == (["policy"], claims["action_digest"])
    assert b"receipt number" not in await gate.services.database.value("SELECT sealed FROM call_results")


async def test_only_an_approved_call_is_made_and_only_by_the_gate(gate, payments):
    request, rejected = await refund(gate, amount=60), await refund(gate, amount=61)
    await gate.decide(rejected, "reject")
    assert (await execute(gate, rejected)).refusal == (409, "rejected")
    assert (await execute(gate, request)).refusal == (409, "pending")
    assert (await execute(gate, request, "?wait=0.01")).refusal == (409, "pending")
    assert (await execute(gate, request, "?wait=soon")).status == 422
    assert (await execute(gate, await gate.approved())).refusal == (409, "no_call")
    assert (await execute(gate, await gate.ask(), "?wait=60")).refusal == (409, "no_call")
    assert (await gate.claim(await refund(gate))).refusal == (409, "execute_only")
    assert payments.calls == []

    waiting = asyncio.create_task(execute(gate, request, "?wait=60"))
    await eventually(lambda: request["id"] in gate.services.waiters._waiting)
    payments.answering.clear()
    await gate.decide(request)
    await eventually(lambda: payments.calls)
    prompt = {"action": request["action"], "workflow": "run", "claim_key": "key"}
    assert (await gate.post(request, "prompt", prompt)).refusal == (409, "execute_only")
    assert (await gate.post(request, "outcome", {"ok": False})).refusal == (409, "execute_only")
    payments.answering.set()
    assert (await waiting).expect(200)["request"]["status"] == "succeeded"


async def test_only_a_call_known_to_have_had_no_effect_gives_its_charge_back(gate, payments):
    cases = {
        "201": (200, "succeeded", 10),
        "402": (200, "failed", 0),
        "429": (200, "failed", 0),
        "303": (200, "failed", 10),
        "409": (200, "failed", 10),
        "500": (200, "failed", 10),
        "408": (409, "claimed", 10),
        "502": (409, "claimed", 10),
        "504": (409, "claimed", 10),
        "drop": (409, "claimed", 10),
    }
    for order, expected in cases.items():
        before, request = await total(gate), await refund(gate, order)
        first, again = await execute(gate, request), await execute(gate, request)
        assert (first.status, (await gate.get(request))["status"], await total(gate) - before) == expected, order
        assert first.json == again.json
        assert first.json.get("code") == (None if first.status == 200 else "outcome_unknown")
    assert len(payments.calls) == len(cases)

    await payments.server.close()
    before, request = await total(gate), await refund(gate)
    assert (await execute(gate, request)).refusal == (409, "not_sent")
    assert ((await gate.get(request))["status"], await total(gate)) == ("failed", before)


async def test_a_bad_certificate_gets_nothing_and_the_charge_comes_back(open_gate, payments, tmp_path):
    write_certificate(tmp_path)
    untrusted = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    untrusted.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    server = RawTestServer(payments.handle)
    await server.start_server(ssl=untrusted)
    async with server:
        plain, secure = f"http://127.0.0.1:{payments.server.port}", f"https://127.0.0.1:{server.port}"
        gate = await open_gate(payments.config.replace(plain, secure))
        request = await refund(gate)
        assert (await execute(gate, request)).refusal == (409, "not_sent")
    assert "certificate" in (await gate.services.requests.load(request["id"])).execution.cause
    assert (payments.calls, await total(gate)) == ([], 0)


async def test_charges_come_out_of_the_middle_of_a_total_and_the_limit_still_holds(gate, payments):
    requests = [await refund(gate, order, 50) for order in ("402", "200", "402", "200", "200")]
    payments.answering.clear()
    flying = asyncio.gather(*(execute(gate, request) for request in requests[:4]))
    await eventually(lambda: len(payments.calls) == 4)
    assert (await execute(gate, requests[4])).refusal == (409, "stale")
    payments.answering.set()
    await flying
    assert await total(gate) == 100


async def test_a_call_outlives_its_caller_a_halt_and_an_outage_of_the_database(gate, payments, monkeypatch):
    request, unsent = await refund(gate), await refund(gate)
    (await payments.hold(gate, request)).cancel()
    (await gate.call("first", "POST", "/v1/halt", {})).expect(200)
    assert (await execute(gate, unsent)).refusal == (409, "halted")
    store, failures = gate.services.requests.store, []

    async def down(change):
        failures.append(change)
        raise DatabaseUnavailable

    with monkeypatch.context() as outage:
        outage.setattr(store, "commit", down)
        payments.answering.set()
        await eventually(lambda: failures)
    await gate.until(request, status="succeeded")
    assert (await execute(gate, request)).refusal == (409, "halted")
    (await gate.call("first", "POST", "/v1/resume", {})).expect(200)
    assert (await execute(gate, request)).expect(200)["result"]["body"] == "receipt number 1"
    assert "outcome_unknown" not in await kinds(gate, request)


async def test_a_claim_whose_reply_is_lost_sends_nothing_and_says_so(gate, payments):
    request, store = await refund(gate), gate.services.requests.store

    async def lost(change):
        monkeypatch.undo()
        await store.commit(change)
        raise DatabaseUnavailable

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(store, "commit", lost)
        assert (await execute(gate, request)).refusal == (503, "unavailable")
    assert (await execute(gate, request)).refusal == (409, "not_sent")
    assert (payments.calls, await total(gate)) == ([], 0)


async def test_a_dead_gates_call_is_unknown_to_a_repeat_or_a_timer_until_a_reviewer_records_it(gate, payments):
    asked_again, forgotten = await refund(gate), await refund(gate)
    for request in (asked_again, forgotten):
        await gate.services.requests.apply(request["id"], lambda *on: begin(*on, Attempt("dead", 0), {}))
    assert (await execute(gate, asked_again)).refusal == (409, "outcome_unknown")
    gate.clock.advance(151)
    view = await gate.until(forgotten, due_at=None)
    assert (view["status"], view["execution"]["state"]) == ("claimed", "unknown")
    assert await kinds(gate, forgotten) == ["created", "claimed", "outcome_unknown"]

    def record(reviewer, verb):
        return gate.decide(forgotten, verb, who=reviewer, comment="Checked")

    assert (await record("agent", "no_effect")).status == 403
    assert (await record("first", "no_effect")).expect(200) == (await record("first", "no_effect")).expect(200)
    assert (await record("second", "took_effect")).refusal == (409, "already_recorded")
    assert (await execute(gate, forgotten)).refusal == (409, "failed")
    assert (payments.calls, await total(gate)) == ([], 20)


async def test_an_answer_that_comes_after_the_timer_still_counts(gate, payments):
    request = await refund(gate)
    flying = await payments.hold(gate, request)
    gate.clock.advance(151)
    await gate.until(request, due_at=None)
    payments.answering.set()
    assert (await flying).expect(200)["request"]["status"] == "succeeded"


async def test_a_result_goes_with_erasure_or_after_an_hour(gate, payments):
    erased, aged = await refund(gate), await refund(gate)
    (await execute(gate, erased)).expect(200)
    await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
    assert (await execute(gate, erased)).refusal == (409, "result_gone")
    (await execute(gate, aged)).expect(200)
    gate.clock.advance(3590)
    (await execute(gate, aged)).expect(200)
    gate.clock.advance(11)
    assert (await execute(gate, aged)).refusal == (409, "result_gone")
    await eventually(lambda: gate.services.database.value("SELECT count(sealed) = 0 FROM call_results"))
    assert len(payments.calls) == 2


@pytest.mark.parametrize(("drain_seconds", "status"), [(30, 200), (0.01, 409)])
async def test_a_stopping_gate_gives_calls_its_drain_time(
    gate, payments, database_url, sayso_home, monkeypatch, drain_seconds, status
):
    request = await refund(gate)
    monkeypatch.setattr(process, "DRAIN_SECONDS", drain_seconds)

    async def answer_once_stopping(sending):
        await eventually(lambda: sending.stopping)
        if status == 200:
            payments.answering.set()

    async with running_gate(database_url, sayso_home, payments.config) as leaving:
        (await payments.hold(leaving, request)).cancel()
        answering = asyncio.create_task(answer_once_stopping(leaving.services.sending))
    await answering
    assert (await gate.get(request))["execution"]["state"] != "in_flight"
    assert ((await execute(gate, request)).status, len(payments.calls)) == (status, 1)


async def test_an_equal_call_rejoins_until_its_result_is_delivered(gate):
    equal_calls = gate.services.equal_calls

    async def submit(order="200", amount=10):
        action = Action(tool="refund", args={"order": order, "amount": amount})
        return (await equal_calls.submit(Asked(caller=AGENT, contents=Contents(action=action))))[0].id

    [first] = set(await asyncio.gather(submit(), submit(), submit()))
    await gate.services.calls.execute(AGENT, first)
    assert await submit() == first
    await equal_calls.delivered(first)
    [second] = set(await asyncio.gather(submit(), submit()))
    assert second != first

    unknown = await submit("504")
    with pytest.raises(Conflict):
        await gate.services.calls.execute(AGENT, unknown)
    assert await submit("504") == unknown
    view = await gate.get({"id": unknown, "requester": "agent"})
    (await gate.decide(view, "took_effect", comment="Checked")).expect(200)
    assert await submit("504") == unknown

    asked = await submit(amount=60)
    await gate.decide(await gate.get({"id": asked, "requester": "agent"}), "reject")
    assert await submit(amount=60) == asked
    gate.clock.advance(601)
    assert await submit(amount=60) != asked


async def test_the_items_of_a_batch_are_each_sent_once_within_their_limit(gate, payments):
    item = {"action": {"tool": "refund", "args": {"order": "200", "amount": 80}}}
    batch = (await gate.call("agent", "POST", "/v1/batches", {"items": [item] * 3})).expect(201)
    assert [each["status"] for each in batch["items"]] == ["pending", "pending", "denied"]
    decision = {"verb": "approve", "digest": batch["digest"]}
    (await gate.call("first", "POST", f"/v1/batches/{batch['id']}/decisions", decision)).expect(200)
    replies = [await execute(gate, each) for each in batch["items"] * 2]
    assert [reply.status for reply in replies] == [200, 200, 409] * 2
    assert (len(payments.calls), await total(gate)) == (2, 160)
