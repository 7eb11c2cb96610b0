"""Callbacks, to real receivers on loopback."""

import asyncio
import json
import logging
from base64 import b64encode
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from email.utils import format_datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from standardwebhooks import Webhook

from sayso_bot.server.settings import read_config
from sayso_gate.rules import callbacks
from sayso_gate.rules.config import ConfigError
from tests.gate import test_questions as questions
from tests.gate.test_privacy import dump
from tests.support.clock import StillClock
from tests.support.harness import REVIEWERS
from tests.support.waiting import PATIENCE, eventually

LEAD = 120  # a receiver refuses a timestamp that is five minutes off
SECRET = "whsec_" + b64encode(b"\xfb" * 32).decode()
RULES = """
[[rules]]
name = "allowed"
when = 'tool == "harmless"'
then = "allow"
[[rules]]
name = "denied"
when = 'tool == "forbidden"'
then = "deny"
[tools.harmless]
effect = "read"
"""


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def data(self):
        return Webhook(SECRET).verify(self.body, self.headers)["data"]


class Receiver:
    """Gives `answers` in turn, then 204. An Event among them is waited for."""

    def __init__(self, answers):
        self.answers = list(answers)
        self.calls = asyncio.Queue()
        self.server = RawTestServer(self._handle)

    @property
    def prefix(self):
        return f"http://127.0.0.1:{self.server.port}/hooks/"

    @property
    def callback(self):
        return {"url": f"{self.prefix}1?signature=a%2Fb%3d~signed-query"}

    async def next(self):
        return await asyncio.wait_for(self.calls.get(), PATIENCE)

    async def _handle(self, request):
        self.calls.put_nowait(Received(request.raw_path, dict(request.headers), await request.read()))
        answer = self.answers.pop(0) if self.answers else (204, {})
        if isinstance(answer, asyncio.Event):
            await answer.wait()
            answer = (204, {})
        return web.Response(status=answer[0], headers=answer[1])


@pytest.fixture
async def open_receiver():
    async with AsyncExitStack() as stack:

        async def start(*answers):
            receiver = Receiver(answers)
            await stack.enter_async_context(receiver.server)
            return receiver

        yield start


def config_for(*receivers):
    prefixes = json.dumps([receiver.prefix for receiver in receivers])
    return f"""
[requesters.agent]
key = "agent-key-for-tests"
callback_urls = {prefixes}
callback_secret = "{SECRET}"
[requesters.unsigned]
key = "unsigned-key-for-tests"
callback_urls = {prefixes}
[requesters.other]
key = "other-key-for-tests"
{REVIEWERS}{RULES}"""


async def outbox_until(gate, condition):
    return await eventually(lambda: gate.services.database.fetch("SELECT * FROM outbox"), condition)


async def emptied(gate):
    await outbox_until(gate, lambda rows: not rows)


async def postponed(gate, after_attempts=0):
    rows = await outbox_until(gate, lambda rows: rows and rows[0]["failure"] and rows[0]["attempts"] >= after_attempts)
    return rows[0]


async def test_every_ending_of_the_wait_sends_one_signed_callback(open_gate, open_receiver):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver), clock=StillClock(LEAD))

    def ask(tool, **fields):
        return gate.ask(tool, callback=receiver.callback, metadata={"for": tool}, workflow="nightly", **fields)

    async def expect(request, status):
        call = await receiver.next()
        assert call.path == "/hooks/1?signature=a%2Fb%3d~signed-query"
        assert json.loads(call.body)["type"] == f"request.{status}"
        wanted = {"id": request["id"], "status": status, "approved": status == "approved"}
        assert call.data.items() >= (wanted | {"metadata": {"for": request["tool"]}}).items()

    for verb, status in [("approve", "approved"), ("reject", "rejected"), ("replan", "replan")]:
        (await gate.decide(request := await ask(verb), verb, comment="Because")).expect(200)
        await expect(request, status)
    await expect(await ask("reject"), "rejected")
    await expect(await ask("forbidden"), "denied")
    await expect(allowed := await ask("harmless"), "approved")
    (await gate.claim(allowed)).expect(200)
    await gate.post(request := await ask("unwanted"), "withdraw")
    await expect(request, "withdrawn")
    request = await ask("late", expires_in=30)
    gate.clock.advance(31)
    await expect(request, "expired")
    await emptied(gate)
    assert receiver.calls.empty()


async def test_a_second_wait_has_its_own_callback_and_a_repeated_call_has_none(open_gate, open_receiver):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver))
    request = await gate.approved(callback=receiver.callback)
    await gate.claim(request, action_digest="sha256:changed")
    await gate.decide((await gate.post(request, "revise", {"revision": 1, "action": request["action"]})).expect(200))
    body = {"action": {"tool": "harmless", "args": {}}, "callback": receiver.callback}
    for status in (201, 200):
        (await gate.call("agent", "POST", "/v1/requests", body, headers={"Idempotency-Key": "once"})).expect(status)
    calls = [await receiver.next() for _ in range(3)]
    assert [call.data["revision"] for call in calls] == [1, 2, 1]
    assert len({call.headers["webhook-id"] for call in calls}) == 3
    await emptied(gate)
    assert receiver.calls.empty()


async def test_failures_are_retried_under_one_id_and_reveal_nothing(open_gate, open_receiver, caplog):
    caplog.set_level(logging.DEBUG, "sayso_gate")
    receiver = await open_receiver((307, {"Location": "/hooks/elsewhere"}), (500, {}))
    gate = await open_gate(config_for(receiver), clock=StillClock(LEAD))
    await gate.approved(callback=receiver.callback, metadata="resume-token")
    for attempts in (1, 2):
        await postponed(gate, attempts)
        stored = await dump(gate)
        assert not any(text in stored + caplog.text for text in ("signed-query", "/hooks", "resume-token"))
        gate.clock.advance(5)
    calls = [await receiver.next() for _ in range(3)]
    assert len({(call.path, call.headers["webhook-id"], call.body) for call in calls}) == 1
    assert calls[-1].data["metadata"] == "resume-token"
    await emptied(gate)


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_is_honoured(open_gate, open_receiver, as_date):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver), clock=StillClock(LEAD))
    later = gate.clock.now() + timedelta(seconds=120)
    receiver.answers.append((429, {"Retry-After": format_datetime(later, usegmt=True) if as_date else "120"}))
    await gate.ask("harmless", callback=receiver.callback)
    assert (await postponed(gate))["due_at"] >= later - timedelta(seconds=1)
    gate.clock.advance(150)
    await emptied(gate)
    assert receiver.calls.qsize() == 2


async def test_a_410_or_a_day_of_failures_ends_the_attempts(open_gate, open_receiver):
    receiver = await open_receiver((410, {}), *[(503, {"Retry-After": "60"})] * 3)
    gate = await open_gate(config_for(receiver), clock=StillClock(LEAD))
    await gate.ask("harmless", callback=receiver.callback)
    await emptied(gate)
    assert receiver.calls.qsize() == 1
    await gate.ask("harmless", callback=receiver.callback)
    await postponed(gate)
    gate.clock.advance(86401)
    await emptied(gate)
    assert receiver.calls.qsize() == 3


async def test_a_stuck_or_broken_receiver_holds_up_no_other(open_gate, open_receiver):
    unstick = asyncio.Event()
    stuck, broken, well = await open_receiver(unstick), await open_receiver(*[(502, {})] * 9), await open_receiver()
    gate = await open_gate(config_for(stuck, broken, well))
    for receiver in (stuck, broken, well):
        request = await gate.ask("harmless", callback=receiver.callback)
        assert (await receiver.next()).data["id"] == request["id"]
    unstick.set()


async def test_a_url_that_is_no_longer_allowed_is_not_called(open_gate, open_receiver):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver))
    request = await gate.ask(callback=receiver.callback)
    gate.config_path.write_text(gate.config_path.read_text().replace("/hooks/", "/moved/"))
    await gate.services.epochs.put_in_force(read_config(gate.config_path))
    (await gate.decide(request)).expect(200)
    await emptied(gate)
    assert receiver.calls.empty()


async def test_a_requester_needs_a_prefix_but_no_secret(open_gate, open_receiver):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver))
    for who, url, code in [
        ("other", receiver.callback["url"], "callback_not_allowed"),
        ("agent", receiver.prefix.replace("hooks", "admin"), "callback_not_allowed"),
        ("agent", f"{receiver.prefix}../admin", "bad_callback_url"),
        ("agent", "", "bad_callback_url"),
    ]:
        body = {"action": {"tool": "harmless", "args": {}}, "callback": {"url": url}}
        assert (await gate.call(who, "POST", "/v1/requests", body)).refusal == (422, code)
    request = await gate.ask("harmless", who="unsigned", callback=receiver.callback)
    call = await receiver.next()
    assert json.loads(call.body)["data"]["id"] == request["id"]
    assert "webhook-signature" not in call.headers


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://host.test/hooks", True),
        ("HTTPS://Host.Test:443/hooks/1?next=../x", True),
        ("http://[::1]:8123?id=1", True),
        ("https://host.test.evil.test/hooks/1", False),
        ("https://host.test:8443/hooks/1", False),
        ("http://host.test/hooks/1", False),
        ("http://[::1]:81234/", None),
        ("https://host.test/hooks-admin", False),
        ("https://host.test/?/hooks/", False),
        ("https://host.test@evil.test/hooks/1", None),
        ("https://user@host.test/hooks/1", None),
        ("https://host.test\\@evil.test/hooks/1", None),
        ("https://host.test/hooks/../admin", None),
        ("https://host.test/hooks/%2e%2E/admin", None),
        ("https://host.test/hooks/%252e%252e/admin", None),
        ("https://host.test/hooks/..;/admin", None),
        ("https://host.test/hooks/%5cadmin", None),
        ("https://host.test/hooks/1\r\nHost: evil.test", None),
        ("https://host.test/hooks/1\n", None),
        ("https://h\u043est.test/hooks/1", None),
        ("file:///hooks/1", None),
    ],
)
def test_only_a_plain_url_under_a_prefix_is_allowed(url, allowed):
    """None stands for a URL that is refused whatever the prefixes. Nothing is sent."""
    try:
        verdict = callbacks.is_under(callbacks.parse(url), ["https://host.test/hooks", "http://[::1]:8123"])
    except ValueError:
        verdict = None
    assert verdict is allowed


@pytest.mark.parametrize(
    "line", ['callback_urls = ["host.test/"]', 'callback_urls = ["http://host.test/?a"]', 'callback_secret = "hunter2"']
)
def test_a_mistake_in_the_configuration_names_its_key(tmp_path, line):
    path = tmp_path / "sayso.toml"
    path.write_text(f'[requesters.agent]\nkey = "agent-key-for-tests"\n{line}')
    with pytest.raises(ConfigError, match=f"requesters.agent.{line.split()[0]}") as raised:
        read_config(path)
    assert "hunter2" not in str(raised.value)


async def test_callbacks_that_hang_hold_up_no_other_on_their_host(open_gate, open_receiver):
    unstick = asyncio.Event()
    receiver = await open_receiver(*[unstick] * 6)
    gate = await open_gate(config_for(receiver))
    for _ in range(7):
        request = await gate.ask("harmless", callback=receiver.callback)
        assert (await receiver.next()).data["id"] == request["id"]
    await outbox_until(gate, lambda rows: len(rows) == 6)
    unstick.set()
    await emptied(gate)
    assert receiver.calls.empty()


async def test_a_url_that_hangs_gets_only_its_share_of_the_connections(open_gate, open_receiver, monkeypatch):
    monkeypatch.setattr("sayso_gate.engine.lane.MOST_AT_ONCE", 4)
    unstick = asyncio.Event()
    receiver = await open_receiver(*[unstick] * 20)
    gate = await open_gate(config_for(receiver))
    for _ in range(6):
        await gate.ask("harmless", callback={"url": f"{receiver.prefix}busy"})
    assert [(await receiver.next()).path for _ in range(2)] == ["/hooks/busy"] * 2
    for name in "abc":
        await gate.ask("harmless", callback={"url": receiver.prefix + name})
        if name != "c":  # for which no place is left
            assert (await receiver.next()).path == f"/hooks/{name}"
    assert await gate.services.database.value("SELECT count(*) FROM outbox WHERE unfinished > 0") == 4
    unstick.set()
    await emptied(gate)


async def test_a_failure_is_logged_at_the_default_level(open_gate, open_receiver, caplog):
    caplog.set_level(logging.WARNING)
    receiver = await open_receiver((503, {}))
    gate = await open_gate(config_for(receiver), clock=StillClock(LEAD))
    await gate.ask("harmless", callback=receiver.callback)
    await postponed(gate)
    assert f"{receiver.server.port} again: the receiver answered 503" in caplog.text


async def test_an_answer_to_a_question_calls_back_as_no_approval(open_gate, open_receiver):
    receiver = await open_receiver()
    gate = await open_gate(config_for(receiver))
    question = await questions.ask(gate, callback=receiver.callback)
    (await questions.answer(gate, question, choices=["Asia"])).expect(200)
    data = (await receiver.next()).data
    assert (data["id"], data["status"], data["approved"]) == (question["id"], "answered", False)
