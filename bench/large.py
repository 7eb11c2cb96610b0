"""Prints the latency of small cycles alone, and while another process puts 4 MiB actions through the same gate."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from pathlib import Path

import click
import uvloop

from bench.cycles import CONFIG, Clients
from sayso_bot.demo.drill.process import GateProcess

LINE = "    total += price * quantity  # the basket, before tax\n"
LARGE_ARGS = {"path": "report.py", "content": LINE * (4_150_000 // (len(LINE) + 1))}


@click.command(help=__doc__)
@click.option("--seconds", default=2.0, show_default=True, help="Length of one run.")
@click.option("--runs", default=3, show_default=True, help="Runs of each kind, interleaved.")
def main(seconds: float, runs: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        uvloop.run(_measure(Path(home), seconds, runs))


async def _measure(home: Path, seconds: float, runs: int) -> None:
    spawn = multiprocessing.get_context("spawn")
    wanted, idle, done = spawn.Event(), spawn.Event(), spawn.Value("i", 0)
    alone: list[float] = []
    beside: list[float] = []
    async with GateProcess(CONFIG, home) as gate:
        sender = spawn.Process(target=_send_large, args=(gate.url, wanted, idle, done), daemon=True)
        sender.start()
        clients = Clients.of(gate.url)
        await _latencies(clients, 1)  # warm-up
        for _ in range(runs):
            await asyncio.to_thread(idle.wait)
            alone += await _latencies(clients, seconds)
            idle.clear()
            wanted.set()
            beside += await _latencies(clients, seconds)
            wanted.clear()
        await asyncio.to_thread(idle.wait)
        sender.kill()
        await clients.close()
    for name, times in (("Alone", alone), (f"Beside {done.value} large cycles, back to back", beside)):
        percentiles = statistics.quantiles(times, n=100)
        print(f"{name}: median {percentiles[49] * 1e3:.1f} ms, 99th percentile {percentiles[98] * 1e3:.1f} ms")
    print(f"Ratio of the medians: {statistics.median(beside) / statistics.median(alone):.2f}")


async def _latencies(clients: Clients, seconds: float) -> list[float]:
    times: list[float] = []
    ends = time.perf_counter() + seconds
    while (started := time.perf_counter()) < ends:
        await clients.cycle()
        times.append(time.perf_counter() - started)
    return times


def _send_large(url: str, wanted: Event, idle: Event, done: "Synchronized[int]") -> None:
    async def send() -> None:
        clients = Clients.of(url)
        while True:
            if not wanted.is_set():
                idle.set()
                await asyncio.to_thread(wanted.wait)
            request = await clients.requester.submit("write_file", LARGE_ARGS)
            await clients.reviewer.decide(request, "approve", digest=request.digest)
            await clients.requester.claim(request)
            done.value += 1

    uvloop.run(send())


if __name__ == "__main__":
    main()
