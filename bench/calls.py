"""Prints the time that the gate adds to a call that a rule allows, and its memory for calls in flight. Needs Linux."""

import asyncio
import resource
import statistics
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from time import perf_counter

import aiohttp
import click
import uvloop
from aiohttp import web

from bench.scale.site import Site, bearer, open_site
from sayso import AsyncGate

_POLICY = """
[credentials.payments]
value = "bench-payments-key"
requesters = ["bench"]
[tools.refund]
effect = "purchase"
amount_arg = "amount"
params = {{ order = "string", amount = "number" }}
call = {{ method = "POST", url = "{url}/orders/{{order}}/refunds", credential = "payments" }}
[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount <= 50'
then = "allow"
"""
_WARM_UP = 20
_GATHER_SECONDS = 20
_orders = count()


class Upstream:
    """Answers at once, unless it is told to hold its calls."""

    def __init__(self) -> None:
        self.url = ""
        self.calls = 0
        self.answering = asyncio.Event()
        self.answering.set()

    async def refund(self, _: web.Request) -> web.Response:
        self.calls += 1
        await self.answering.wait()
        return web.json_response({"refunded": True})


class Ways:
    """Each makes one refund, of an order of its own."""

    def __init__(self, http: aiohttp.ClientSession, client: AsyncGate, gate_url: str, upstream_url: str) -> None:
        self._http = http
        self._client = client
        self._gate_url = gate_url
        self._upstream_url = upstream_url

    async def directly(self) -> None:
        await self._post(f"{self._upstream_url}/orders/{next(_orders)}/refunds", {"amount": 12.5})

    async def over_http(self) -> None:
        request = await self._post(f"{self._gate_url}/v1/requests", {"action": {"tool": "refund", "args": _args()}})
        await self._post(f"{self._gate_url}/v1/requests/{request['id']}/execute", None)

    async def by_the_client(self) -> None:
        await self._client.call("refund", _args())

    async def over_mcp(self) -> None:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund", "arguments": _args()}}
        answer = await self._post(f"{self._gate_url}/mcp", call)
        if "refunded" not in str(answer):
            raise click.ClickException(f"The call through /mcp failed: {answer}")

    async def _post(self, url: str, body: object) -> dict[str, object]:
        async with self._http.post(url, json=body, raise_for_status=True) as reply:
            return dict(await reply.json())


def _args() -> dict[str, object]:
    return {"order": str(next(_orders)), "amount": 12.5}


@asynccontextmanager
async def open_upstream() -> AsyncIterator[Upstream]:
    upstream, app = Upstream(), web.Application()
    app.router.add_post("/orders/{order}/refunds", upstream.refund)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        upstream.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield upstream
    finally:
        upstream.answering.set()
        await runner.cleanup()


async def _milliseconds(call: Callable[[], Awaitable[None]]) -> float:
    started = perf_counter()
    await call()
    return (perf_counter() - started) * 1000


async def _print_times(ways: Ways, calls: int) -> None:
    """The ways take turns call by call, so that a drift in the machine's speed meets all alike."""
    named = {
        "Directly": ways.directly,
        "HTTP: create, then `execute`": ways.over_http,
        "`gate.call`": ways.by_the_client,
        "`/mcp`": ways.over_mcp,
    }
    turns = [[await _milliseconds(way) for way in named.values()] for _ in range(_WARM_UP + calls)]
    medians = [statistics.median(times) for times in zip(*turns[_WARM_UP:], strict=True)]
    print("| An allowed call | Median, ms | Added, ms |\n|---|--:|--:|")
    for name, median in zip(named, medians, strict=True):
        print(f"| {name} | {median:.2f} | {median - medians[0]:.2f} |", flush=True)


async def _print_memory(site: Site, upstream: Upstream, ways: Ways, calls: int) -> None:
    kib, answered, deadline = site.gate_kib(), upstream.calls, perf_counter() + _GATHER_SECONDS
    upstream.answering.clear()
    async with asyncio.TaskGroup() as tasks:
        for _ in range(calls):
            tasks.create_task(ways.over_http())
        while upstream.calls - answered < calls and perf_counter() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        more, held = (site.gate_kib() - kib) / 1024, upstream.calls - answered
        print(
            f"\nWith {calls:,} calls in flight, {held:,} of them at the upstream, the gate holds {more:.0f} MiB more."
        )
        upstream.answering.set()


async def measure(folder: Path, calls: int, in_flight: int) -> None:
    headers = bearer("bench", "requester") | {"Accept": "application/json, text/event-stream"}
    async with (
        open_upstream() as upstream,
        open_site(folder, _POLICY.format(url=upstream.url)) as site,
        aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http,
        AsyncGate(site.gate.url, "bench-requester-key") as client,
    ):
        ways = Ways(http, client, site.gate.url, upstream.url)
        await _print_times(ways, calls)
        await _print_memory(site, upstream, ways, in_flight)


@click.command(help=__doc__)
@click.option("--calls", default=300, show_default=True, type=click.IntRange(1), help="Timed calls by each way.")
@click.option("--in-flight", default=1000, show_default=True, type=click.IntRange(1))
def main(calls: int, in_flight: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each call in flight takes two sockets here
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(measure(Path(folder), calls, in_flight))


if __name__ == "__main__":
    main()
