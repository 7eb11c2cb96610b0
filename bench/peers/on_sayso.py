"""Sayso's turn, as users run it: a gate in its own process, with policy, and a client that reaches it over HTTP."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from bench.cycles import AT_ONCE, CONFIG, Clients, Parked, complete, per_second, rates, resume_ms
from bench.peers.plain_client import PlainClient
from bench.peers.postgres import connected
from bench.peers.turn import BenchError, Figures
from bench.release import TODAY, Code
from bench.scale.site import cpu_seconds
from sayso_bot.demo.drill.process import GateProcess

POLICY = """
[requesters.crowd]
key = "bench-crowd-key"
max_open = 1_000_000

[tools.refund]
effect = "purchase"
reversible = false
amount_arg = "amount"

[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount > 0 && amount <= 20'
then = "allow"
[[rules]]
name = "other refunds"
when = 'tool == "refund" && amount > 20'
then = "ask"
"""
_GIVE_UP_SECONDS = 30
_UNSEALED = "SELECT count(*) FROM audit_events WHERE position IS NULL"
_CLAIMED_AND_SEALED = """
SELECT count(*) FROM requests JOIN audit_events event ON event.request_id = requests.id
WHERE requester = 'bench' AND status = 'claimed' AND event.kind = 'claimed'
  AND event.position <= (SELECT max(position) FROM audit_seals)
"""


async def measure(url: str, home: Path, seconds: float, parked: int) -> Figures:
    async with _turn(TODAY, url, home) as turn:
        figures = await turn.plain_cycles(seconds)
        clients = Clients.of(turn.gate.url)
        try:
            library = await rates(partial(turn.cycle, clients.park), seconds)
        finally:
            await clients.close()
        figures |= {f"{name}, AsyncGate": rate for name, rate in library.items()}
        figures["verified"] = await turn.verify()
        async with aclosing(PlainClient(turn.gate.url, "bench-crowd-key", "bench-reviewer-key")) as crowd:
            figures["resume"] = await resume_ms(crowd.park, parked, seconds / 2)
        return figures


async def measure_release(code: Code, url: str, home: Path, seconds: float) -> Figures:
    """An earlier gate gets the same calls from the same plain client."""
    async with _turn(code, url, home) as turn:
        return await turn.plain_cycles(seconds) | {"verified": await turn.verify()}


class _Turn:
    """Counts the claims that the clients make, to hold them against the database."""

    def __init__(self, gate: GateProcess, database_url: str) -> None:
        self.gate = gate
        self._database_url = database_url
        self._claims = 0

    async def cycle(self, park: Callable[[], Awaitable[Parked]]) -> None:
        await complete(park)
        self._claims += 1

    async def plain_cycles(self, seconds: float) -> Figures:
        """As `rates`, with the gate's processor time for a cycle, in which its sealing is counted."""
        figures = {}
        async with aclosing(PlainClient(self.gate.url, "bench-requester-key", "bench-reviewer-key")) as client:
            cycle = partial(self.cycle, client.park)
            await per_second(cycle, AT_ONCE, seconds / 6)
            await self.verify()
            for name, at_once, length in (("many", AT_ONCE, seconds), ("one", 1, seconds / 3)):
                claims, used = self._claims, cpu_seconds(self.gate.pid)
                figures[name] = await per_second(cycle, at_once, length)
                await self.verify()
                figures[f"{name}, processor"] = (cpu_seconds(self.gate.pid) - used) / (self._claims - claims) * 1000
        return figures

    async def verify(self) -> int:
        async with connected(self._database_url) as database:
            with suppress(TimeoutError):
                async with asyncio.timeout(_GIVE_UP_SECONDS):
                    while await database.fetchval(_UNSEALED):  # noqa: ASYNC110 - nothing announces it
                        await asyncio.sleep(0.05)
            stored: int = await database.fetchval(_CLAIMED_AND_SEALED)
        if stored != self._claims:
            raise BenchError(f"{self._claims} claims were counted, but {stored} are stored and sealed.")
        return stored


@asynccontextmanager
async def _turn(code: Code, url: str, home: Path) -> AsyncIterator[_Turn]:
    config = f'database = "{url}"\nsecret_keys = ["{secrets.token_hex(32)}"]\n{CONFIG}{POLICY}'
    async with GateProcess(config, home, code.env, code.command("sayso")) as gate:
        yield _Turn(gate, url)
