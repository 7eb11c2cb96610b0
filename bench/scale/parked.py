"""What waiters cost a gate: their memory, its CPU while they all wait, and its CPU as their long polls are renewed."""

import asyncio
import resource
import time
from pathlib import Path

import aiohttp
import click

from bench.cycles import ARGS, Clients
from bench.scale.site import Site, bearer, cpu_used, open_site
from sayso.link import LONGEST_POLL
from sayso.routes import SHORT_ANSWER

AT_ONCE = 100
PARKING_SECONDS = 12  # allowed for all the waiters to connect
SETTLE_SECONDS = 2  # for the gate's background work to catch up
WINDOW_SECONDS = 6


async def measure_parked(folder: Path, waiters: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2 * waiters + 1000), most_files))
    async with open_site(folder / "parked") as site:
        clients = Clients.of(site.gate.url)
        connector = aiohttp.TCPConnector(limit=0)
        async with (
            clients.requester,
            clients.reviewer,
            aiohttp.ClientSession(
                site.gate.url, connector=connector, headers=bearer("bench", "requester"), raise_for_status=True
            ) as http,
        ):
            await asyncio.gather(*(clients.cycle() for _ in range(AT_ONCE)))
            kib = site.gate_kib()  # before asking, so that what the gate remembers of the requests counts too
            ids = await _ask(clients, waiters)
            renewals_start = time.monotonic() + PARKING_SECONDS + SETTLE_SECONDS + 2 * WINDOW_SECONDS
            async with asyncio.TaskGroup() as tasks:
                polls = [
                    tasks.create_task(_poll(http, each, renewals_start + LONGEST_POLL * number / waiters))
                    for number, each in enumerate(ids)
                ]
                await _until_parked(site, waiters)
                print(f"| {waiters:,} parked waiters | Gate | Postgres | Target |\n|---|---|---|---|")
                print(f"| Memory, each | {(site.gate_kib() - kib) / waiters:.1f} KiB | | at most 20 KiB |")
                await _print_load(site, "Share of a core, idle", "under 1%")
                async with asyncio.TaskGroup() as trickle:
                    trickle.create_task(_a_cycle_a_second(clients))
                    await _print_load(site, "With one other cycle a second")
                # A wait starts when it reaches the gate, so the first ones end late by the time that parking took.
                await asyncio.sleep(renewals_start + PARKING_SECONDS - time.monotonic())
                await _print_load(site, f"With the {waiters / LONGEST_POLL:.0f} renewals a second")
                for poll in polls:
                    poll.cancel()
    print()


async def _ask(clients: Clients, count: int) -> list[str]:
    ids: list[str] = []
    while missing := min(AT_ONCE, count - len(ids)):
        requests = await asyncio.gather(*(clients.requester.submit("refund", ARGS) for _ in range(missing)))
        ids += [request.id for request in requests]
    return ids


async def _poll(http: aiohttp.ClientSession, request_id: str, first_ends: float) -> None:
    """Polls as the clients do. The first is cut short, so that renewals come evenly, as from agents of all ages."""
    seconds = min(first_ends - time.monotonic(), LONGEST_POLL)
    while True:
        async with http.get(
            f"/v1/requests/{request_id}", params={"wait": f"{seconds:.3f}"}, headers=SHORT_ANSWER
        ) as response:
            await response.read()
        seconds = LONGEST_POLL


async def _until_parked(site: Site, waiters: int) -> None:
    for _ in range(PARKING_SECONDS):
        async with cpu_used(site) as used:
            await asyncio.sleep(1)
        if site.gate_files() > waiters and used.gate < 0.1:
            return await asyncio.sleep(SETTLE_SECONDS)
    raise click.ClickException(f"The waiters were not parked within {PARKING_SECONDS} s: is the machine busy?")


async def _a_cycle_a_second(clients: Clients) -> None:
    for _ in range(WINDOW_SECONDS):
        await asyncio.gather(clients.cycle(), asyncio.sleep(1))


async def _print_load(site: Site, name: str, target: str = "") -> None:
    async with cpu_used(site) as used:
        await asyncio.sleep(WINDOW_SECONDS)
    print(f"| {name} | {used.gate / WINDOW_SECONDS:.2%} | {used.postgres / WINDOW_SECONDS:.2%} | {target} |")
