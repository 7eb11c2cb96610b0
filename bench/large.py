"""Prints how long small calls wait, alone and while 4 MiB requests are put through the same gate.

Three large requests are pending. A fourth is submitted, drawn for a chat and the inbox, listed, revised, approved and
claimed. Meanwhile another process makes small calls, one after another.
"""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import aiohttp
import click
import uvloop

from bench.cycles import ARGS, CONFIG, Clients
from bench.scale.site import cpu_seconds
from sayso import AsyncGate
from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_gate.model.json import MAX_CONTAINERS

SIZE = 3_950_000
PENDING = 3
_LINE = "    total += price * quantity  # the basket, before tax\n"
_SECRET_LIKE = "password=a token: b --secret c Bearer d https://e:f@g "

SHAPES: dict[str, Callable[[], tuple[str, dict[str, Any]]]] = {
    "source": lambda: ("write_file", {"path": "report.py", "content": _LINE * (SIZE // (len(_LINE) + 1))}),
    "secrets": lambda: ("send", {"text": _SECRET_LIKE * (SIZE // len(_SECRET_LIKE))}),
    "shell": lambda: ("execute", {"command": "cat a | wc -l; " * (SIZE // 15)}),
    "values": lambda: ("send", {"to": ["@"] * (SIZE // 5)}),
    "lists": lambda: ("send", {"to": [[""] * 2] * (MAX_CONTAINERS - 10)}),
    "names": lambda: ("send", {f"{number:x}": 0 for number in range(SIZE // 13)}),
}

_Result = TypeVar("_Result")


class Wait(NamedTuple):
    seconds: float
    gate_seconds: float  # of processor time meanwhile, which other programs on the machine do not add to


@click.command(help=__doc__)
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SHAPES)), help="Default: each of them.")
def main(shapes: tuple[str, ...]) -> None:
    print("| Beside | Large work, s | Median, ms | ÷ alone | 99th percentile, ms | Worst, ms | Gate's processor, ms |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for shape in shapes or SHAPES:
        with tempfile.TemporaryDirectory() as home:
            uvloop.run(_measure(Path(home), shape))


async def _measure(home: Path, shape: str) -> None:
    gate = GateProcess("", home)
    async with StandInTelegram("polling") as chat:
        gate.config_text = f"""{CONFIG}
[reviewers.large]
key = "large-reviewer-key"
telegram = "{chat.users[0]}"
[requesters.large]
key = "large-requester-key"
route = "large"
[routes]
default.stages = [{{ reviewers = ["bench"] }}]
large.stages = [{{ reviewers = ["large"] }}]
{chat.config(gate.url)}"""
        async with gate:
            alone = await _waits_during(gate, partial(asyncio.sleep, 1))
            started = time.perf_counter()
            beside = await _waits_during(gate, partial(_large_work, gate, chat, *SHAPES[shape]()))
            took = time.perf_counter() - started
    times = [wait.seconds * 1e3 for wait in beside]
    median, usual = statistics.median(times), statistics.median(wait.seconds * 1e3 for wait in alone)
    print(
        f"| {shape} | {took:.0f} | {median:.1f} | {median / usual:.2f} | {statistics.quantiles(times, n=100)[98]:.0f} "
        f"| {max(times):.0f} | {max(wait.gate_seconds for wait in beside) * 1e3:.0f} |"
    )


async def _large_work(gate: GateProcess, chat: StandInTelegram, tool: str, args: dict[str, Any]) -> None:
    _, link = await gate.command("link", "large")
    cookies = aiohttp.CookieJar(unsafe=True)  # or it would keep none from an IP address
    async with (
        AsyncGate(gate.url, "large-requester-key") as requester,
        AsyncGate(gate.url, "large-reviewer-key") as reviewer,
        aiohttp.ClientSession(cookie_jar=cookies, headers={"Origin": gate.url}, raise_for_status=True) as browser,
    ):

        async def look_at(request_id: str) -> None:
            for path in ("", f"/requests/{request_id}"):
                async with browser.get(f"{gate.url}/inbox{path}") as page:
                    await page.read()

        (await browser.post(link.strip())).release()
        await asyncio.gather(requester.list(), reviewer.list())  # a client is patient only once it has had an answer
        for _ in range(PENDING + 1):
            request = await requester.submit(tool, args)
        await asyncio.gather(look_at(request.id), reviewer.list("pending"))
        await chat.until(lambda: len(chat.files) > PENDING, timeout=300)
        request = await requester.revise(request, args | {"again": True})
        await look_at(request.id)
        await reviewer.decide(request, "approve", digest=request.digest)
        await requester.claim(request.id)


async def _waits_during(gate: GateProcess, work: Callable[[], Awaitable[None]]) -> list[Wait]:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=_probe, args=(gate.url, gate.pid, theirs), daemon=True).start()
    theirs.close()
    await asyncio.to_thread(ours.recv)
    await work()
    ours.send("stop")
    waits: list[Wait] = await asyncio.to_thread(ours.recv)
    return waits


def _probe(url: str, gate_pid: int, pipe: Connection) -> None:
    waits: list[Wait] = []

    async def timed(call: Awaitable[_Result]) -> _Result:
        used, started = cpu_seconds(gate_pid), time.perf_counter()
        result = await call
        waits.append(Wait(time.perf_counter() - started, cpu_seconds(gate_pid) - used))
        return result

    async def call_until_stopped() -> None:
        clients = Clients.of(url)
        await clients.cycle()  # warm-up
        pipe.send("ready")
        while not pipe.poll():
            request = await timed(clients.requester.submit("refund", ARGS))
            await timed(clients.reviewer.decide(request, "approve", digest=request.digest))
            await timed(clients.requester.claim(await timed(clients.requester.wait(request))))
            await asyncio.sleep(0.005)  # leaves the machine's other cores to the large work
        await clients.close()

    uvloop.run(call_until_stopped())
    pipe.send(waits)


if __name__ == "__main__":
    main()
