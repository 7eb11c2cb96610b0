"""For every adapter's tests: telemetry off, a client, a reviewer, and each way in which a request can end."""

import asyncio
import os
import socket
from dataclasses import dataclass, field

import pytest

from sayso import AsyncGate
from sayso_bot.server.process import local_url
from tests.support.harness import PEOPLE, key_of

# Set before the test modules import their frameworks, some of which read these only once.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    PYDANTIC_AI_NO_BANNER="1",
)

CONFIG = f"""{PEOPLE}
[tools.refund]
effect = "purchase"
editable = {{ amount = "true", order = "true" }}
"""
ASKED = {"order": "A-1", "amount": 40}
EDITED = {"order": "A-1", "amount": 25}
# For each ending: the calls that run, what the model must hear, and the request's last status.
ENDINGS = {
    "approve": ([ASKED], [], "succeeded"),
    "reject": ([], ["not run", "rejected", "Already refunded."], "rejected"),
    "edit": ([EDITED], ["edited", '"amount": 25'], "succeeded"),
    "replan": ([], ["not run", "different plan", "Offer a voucher."], "replan"),
    "expiry": ([], ["not run", "expired"], "expired"),
    "gate down": ([], ["not run", "cannot be reached"], None),
}


@dataclass
class Reviewer:
    gate: object

    async def requests(self):
        """Every request, newest first."""
        return (await self.gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]

    async def pending(self, count=1):
        """The pending requests, oldest first, once there are `count` of them."""
        async with asyncio.timeout(20):
            while True:
                if len(found := [each for each in await self.requests() if each["status"] == "pending"]) >= count:
                    return [await self.gate.get(each) for each in reversed(found)]
                await asyncio.sleep(0.01)

    async def status_after_cancelling(self, run):
        """What becomes of a run's one request when the run is cancelled while it waits."""
        [request] = await self.pending()
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run
        return (await self.gate.get(request))["status"]

    async def approve(self, request, **edits):
        if edits:
            (await self.gate.decide(request, "edit", args=edits)).expect(200)
            request = await self.gate.get(request)
        (await self.gate.decide(request)).expect(200)


@dataclass
class Ending:
    """Have a model call `refund(**asked)` through `client`, inside `play`; then `check` what came of it."""

    name: str
    reviewer: Reviewer
    client: AsyncGate
    url: str
    key: str = key_of("agent")
    asked: dict = field(default_factory=ASKED.copy)

    async def play(self, run):
        """Await `run`, and return its result, while the reviewer answers."""
        return (await asyncio.gather(run, self.answer()))[0]

    async def answer(self):
        if self.name == "gate down":
            return
        gate = self.reviewer.gate
        [request] = await self.reviewer.pending()
        assert (request["action"]["tool"], request["action"]["args"]) == ("refund", ASKED)
        match self.name:
            case "approve":
                await self.reviewer.approve(request)
            case "edit":
                await self.reviewer.approve(request, amount=EDITED["amount"])
            case "reject":
                (await gate.decide(request, "reject", comment="Already refunded.")).expect(200)
            case "replan":
                (await gate.decide(request, "replan", comment="Offer a voucher.")).expect(200)
            case "expiry":
                gate.clock.advance(2 * 24 * 3600)

    async def check(self, ran, heard):
        """`ran` lists the tool's executions, each as a dict of arguments. `heard` is the text that the model got."""
        calls, phrases, status = ENDINGS[self.name]
        assert ran == calls
        assert [phrase for phrase in phrases if phrase not in heard] == [], heard
        assert [each["status"] for each in await self.reviewer.requests()] == ([status] if status else [])


@pytest.fixture
async def gate(open_gate):
    return await open_gate(CONFIG)


@pytest.fixture
def reviewer(gate):
    return Reviewer(gate)


@pytest.fixture
async def client(gate):
    async with AsyncGate(gate.url, key_of("agent")) as client:
        yield client


@pytest.fixture(params=ENDINGS)
async def ending(request, gate, reviewer):
    """For a blocking client, use `Gate(ending.url, ending.key, reconnect_for=0)` in a thread."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # Ours, and not listening, so connections are refused at once.
        url, patience = (local_url(deaf), 0) if request.param == "gate down" else (gate.url, 60)
        async with AsyncGate(url, key_of("agent"), reconnect_for=patience) as client:
            yield Ending(request.param, reviewer, client, url)
