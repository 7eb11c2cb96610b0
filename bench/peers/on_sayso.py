"""Sayso's turn, as users run it: a gate in its own process, with policy, and the public client over HTTP."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from bench.cycles import ARGS, CONFIG, Clients, per_second, rates, resume_ms
from bench.peers.postgres import connected
from bench.peers.turn import BenchError, Figures
from sayso import AsyncGate
from sayso_bot.demo.drill.process import GateProcess

POLICY = """
[requesters.crowd]
key = "bench-crowd-key"
max_open = 1_000_000

[tools.refund]
effect = "purchase"
reversible = false
amount_arg = "amount"
[tools.find_order]
effect = "read"

[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount > 0 && amount <= 20'
then = "allow"
[[rules]]
name = "other refunds"
when = 'tool == "refund" && amount > 20'
then = "ask"
"""
_AUTOMATIC: dict[str, tuple[str, Mapping[str, object]]] = {
    "policy": ("refund", {**ARGS, "amount": 12}),
    "learned": ("find_order", ARGS),
}
_APPROVALS_TO_LEARN = 3
_COUNTED_ASKS = 20
_GIVE_UP_SECONDS = 30
_COMMITS = "SELECT sum(commits)::int FROM requester_loads"
_UNSEALED = "SELECT count(*) FROM audit_events WHERE position IS NULL"
_CLAIMED_AND_SEALED = """
SELECT count(*) FROM requests JOIN audit_events event ON event.request_id = requests.id
WHERE requester = 'bench' AND status = 'claimed' AND event.kind = 'claimed'
  AND event.position <= (SELECT max(position) FROM audit_seals)
"""

Call = Callable[[], Awaitable[object]]


async def measure(url: str, home: Path, seconds: float, parked: int) -> Figures:
    config = f'database = "{url}"\nsecret_keys = ["{secrets.token_hex(32)}"]\n{CONFIG}{POLICY}'
    async with (
        GateProcess(config, home) as gate,
        aclosing(_Turn(gate, url)) as turn,
        AsyncGate(gate.url, "bench-crowd-key") as crowd,
    ):
        long = await rates(turn.counted(turn.clients.cycle), seconds)
        figures = await rates(turn.counted(turn.clients.short_cycle), seconds)
        figures |= {f"{name}, four calls": rate for name, rate in long.items()}
        await turn.teach()
        for approver in _AUTOMATIC:
            ask = turn.counted(partial(_ask, turn.clients.requester, approver))
            figures[f"{approver} share"] = figures["one"] / await per_second(ask, 1, seconds / 3)
            figures[f"{approver} trips"], figures[f"{approver} commits"] = await turn.cost_of_asking(approver)
        figures["verified"] = await turn.verify()
        figures["resume"] = await resume_ms(Clients(crowd, turn.clients.reviewer).park, parked, seconds / 2)
        return figures


class _Turn:
    """Counts the claims that the client makes, to hold them against the database."""

    def __init__(self, gate: GateProcess, database_url: str) -> None:
        self.clients = Clients.of(gate.url)
        self._gate = gate
        self._database_url = database_url
        self._claims = 0

    def counted(self, call: Call) -> Call:
        async def count() -> None:
            await call()
            self._claims += 1

        return count

    async def teach(self) -> None:
        for _ in range(_APPROVALS_TO_LEARN):
            request = await self.clients.requester.submit(*_AUTOMATIC["learned"])
            await self.clients.reviewer.decide(request, "approve", digest=request.digest)

    async def cost_of_asking(self, approver: str) -> tuple[float, float]:
        """The HTTP round trips and the commits of one `ask`. The sealer's own commits are not among them."""
        sent = bytearray()
        async with (
            connected(self._database_url) as database,
            _wiretap(self._gate.port, sent) as url,
            AsyncGate(url, "bench-requester-key") as client,
        ):
            before = await database.fetchval(_COMMITS)
            for _ in range(_COUNTED_ASKS):
                await self.counted(partial(_ask, client, approver))()
            commits = await database.fetchval(_COMMITS) - before
        return sent.count(b" HTTP/1.1\r\n") / _COUNTED_ASKS, commits / _COUNTED_ASKS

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

    async def aclose(self) -> None:
        await self.clients.close()


async def _ask(client: AsyncGate, approver: str) -> None:
    claim = await client.ask(*_AUTOMATIC[approver], timeout=_GIVE_UP_SECONDS)
    if claim.request.decided_by != [approver]:
        raise BenchError(f"A call for {approver} was approved by {claim.request.decided_by}.")


@asynccontextmanager
async def _wiretap(port: int, sent: bytearray) -> AsyncIterator[str]:
    """Another address for the gate on `port`, which adds to `sent` all that clients send."""

    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, seen: bytearray) -> None:
        with closing(sink):
            while data := await source.read(65536):
                seen += data
                sink.write(data)

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_gate, to_gate = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(from_client, to_gate, sent), copy(from_gate, to_client, bytearray()))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
