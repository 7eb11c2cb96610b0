"""Against a gate that lies, loses replies or says nothing, the answer is no, or exactly one yes."""

import asyncio
import socket
from datetime import date

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sayso import AsyncGate, NotApproved, Refused, Unreachable, action_digest

ASKED = {"tool": "refund", "args": {"amount": 5}}
OTHER = {"tool": "refund", "args": {"amount": 5000}}


def described(action, **fields):
    return {"action": action, "action_digest": action_digest(action), **fields}


class FaultyGate:
    """Approves whatever it is sent. `lies` replace fields of its answers, and `faults` replace whole answers."""

    def __init__(self):
        self.lies = {}
        self.claim_lies = {}
        self.faults = {}
        self.calls = {"requests": [], "r1": [], "claim": [], "outcome": [], "withdraw": []}
        self.called = asyncio.Event()

    async def handle(self, http):
        verb = http.path.rsplit("/", 1)[1]
        body = await http.json() if http.can_read_body else {}
        self.calls[verb].append({**body, "idempotency_key": http.headers.get("Idempotency-Key")})
        self.called.set()
        if self.faults.get(verb):
            return await self.faults[verb].pop(0)(http)
        action = self.calls["requests"][-1]["action"]
        request = described(action, id="r1", status="approved", revision=1) | self.lies
        if verb == "claim":
            return web.json_response({"request": request | {"status": "claimed"}} | self.claim_lies)
        return web.json_response(request)


async def hang_up(http):
    http.transport.abort()
    return web.Response()


async def stay_silent(_):
    await asyncio.Event().wait()


def answer(status, text="", **headers):
    async def fault(_):
        return web.Response(status=status, text=text, headers=headers)

    return fault


@pytest.fixture
async def faulty():
    gate = FaultyGate()
    async with RawTestServer(gate.handle) as server:
        gate.url = str(server.make_url(""))
        yield gate


@pytest.mark.parametrize(
    "lies",
    [
        {"status": None},
        {"status": True},
        {"status": "APPROVED"},
        {"status": "claimed"},
        {"id": None},
        {"action": None},
        {"action": OTHER},
        {"action_digest": None},
        {"action_digest": action_digest(OTHER)},
        described(OTHER),
        described(OTHER, revision=None),
        described({"tool": "wipe", "args": {"amount": 5}}, revision=2),
    ],
)
async def test_an_unknown_status_or_another_action_is_never_claimed(faulty, connect, lies):
    faulty.lies = lies
    with pytest.raises(NotApproved):
        await connect(faulty.url, "key").ask(**ASKED)
    assert faulty.calls["claim"] == []


async def test_the_action_is_still_checked_when_the_steps_are_taken_one_by_one(faulty, connect):
    gate = connect(faulty.url, "key")
    faulty.lies = {"status": "pending"}
    request = await gate.submit(**ASKED)
    faulty.lies = described(OTHER)
    with pytest.raises(NotApproved, match="not the one that was asked for"):
        await gate.claim(await gate.wait(request))


@pytest.mark.parametrize(
    "confirmation",
    [
        None,
        described(ASKED, id="r1"),
        described(ASKED, id="r2", status="claimed"),
        described(OTHER, id="r1", status="claimed"),
    ],
)
async def test_a_claim_that_the_answer_does_not_confirm_is_no_claim(faulty, connect, confirmation):
    faulty.claim_lies = {"request": confirmation}
    with pytest.raises(NotApproved):
        await connect(faulty.url, "key").ask(**ASKED)


@pytest.mark.parametrize("text", ["", "<html>Welcome</html>", "[]", "true"])
async def test_an_answer_from_something_else_than_a_gate_is_no(faulty, connect, text):
    faulty.faults = {"requests": [answer(200, text)]}
    with pytest.raises(NotApproved, match="not a JSON object"):
        await connect(faulty.url, "key").ask(**ASKED)


async def test_a_redirect_is_not_followed(faulty, connect):
    faulty.faults = {"requests": [answer(307, Location="/v1/requests")]}
    with pytest.raises(Refused, match="307"):
        await connect(faulty.url, "key").ask(**ASKED)


async def test_retries_repeat_their_keys_and_a_new_attempt_has_new_ones(faulty, connect):
    faulty.faults = {"requests": [hang_up, answer(503)], "claim": [hang_up, answer(503)]}
    gate = connect(faulty.url, "key")
    assert (await gate.ask(**ASKED)).action == ASKED
    await gate.ask(**ASKED)
    for verb, name in [("requests", "idempotency_key"), ("claim", "claim_key")]:
        *retries, fresh = [call[name] for call in faulty.calls[verb]]
        assert retries == [retries[0]] * 3
        assert fresh != retries[0]


async def test_a_silent_gate_is_unreachable(faulty, connect):
    faulty.faults = {"requests": [stay_silent]}
    with pytest.raises(Unreachable, match="timed out"):
        await connect(faulty.url, "key", reconnect_for=0).ask(**ASKED)


async def test_a_gate_that_never_answered_is_given_up_on_long_before_one_that_restarts(connect, monkeypatch):
    monkeypatch.setattr("sayso.link.SHORT_PATIENCE", 0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gate = connect(f"http://127.0.0.1:{closed.getsockname()[1]}", "key", reconnect_for=3600)
        with pytest.raises(NotApproved) as raised:
            await gate.ask(**ASKED)
    assert raised.value.status == "unreachable"


async def test_a_caller_cancelled_before_it_learns_the_id_still_withdraws(faulty):
    faulty.faults = {"requests": [stay_silent]}
    async with AsyncGate(faulty.url, "key") as gate:
        asking = asyncio.create_task(gate.ask(**ASKED))
        await faulty.called.wait()
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
    first, repeat = faulty.calls["requests"]
    assert first == repeat
    assert len(faulty.calls["withdraw"]) == 1


@pytest.mark.usefixtures("slow_answers_allowed")
async def test_a_lost_report_does_not_lose_the_result(faulty, caplog):
    faulty.faults = {"outcome": [hang_up]}

    @AsyncGate(faulty.url, "key", reconnect_for=0).guard()
    async def refund(amount):
        return amount

    assert await refund(5) == 5
    assert "outcome of request r1 was not recorded" in caplog.text


async def test_a_later_revision_runs_with_its_own_arguments_or_not_at_all(faulty):
    ran = []

    @AsyncGate(faulty.url, "key").guard()
    async def refund(amount):
        ran.append(amount)

    faulty.lies = described({"tool": "refund", "args": {"amount": 3}}, revision=2)
    await refund(5)
    with pytest.raises(NotApproved, match="'amount' was edited"):
        await refund(date(2027, 1, 2))
    faulty.lies = described({"tool": "refund", "args": {"amount": 5, "to": "other"}}, revision=2)
    with pytest.raises(NotApproved, match="arguments of this call"):
        await refund(5)
    assert ran == [3]
    assert [len(faulty.calls[verb]) for verb in ("claim", "outcome")] == [1, 1]
    assert faulty.calls["withdraw"]


async def test_a_claim_at_once_of_another_action_is_reported_as_not_run(faulty, connect):
    faulty.lies = described(OTHER, status="claimed", receipt="signed")
    with pytest.raises(NotApproved, match="does not confirm"):
        await connect(faulty.url, "key").ask(**ASKED)
    assert [call["ok"] for call in faulty.calls["outcome"]] == [False]


async def test_a_caller_cancelled_before_its_claim_arrives_reports_that_nothing_ran(faulty):
    faulty.faults = {"requests": [stay_silent]}
    faulty.lies = {"status": "claimed", "receipt": "signed"}
    async with AsyncGate(faulty.url, "key") as gate:
        asking = asyncio.create_task(gate.ask(**ASKED))
        await faulty.called.wait()
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
    [outcome] = faulty.calls["outcome"]
    assert not outcome["ok"]
    assert outcome["note"].startswith("Not run")
