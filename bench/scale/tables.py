"""The same work on two gates, of which one has a hundred times the other's requests. They take turns."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import aiohttp

from bench.cycles import ARGS, Clients
from bench.scale.filling import fill
from bench.scale.site import Site, bearer, cpu_used, open_site
from sayso_bot.inbox.page import SIGN_IN_COOKIE
from sayso_gate.engine.timers import TIMERS_AT_ONCE
from sayso_gate.features.cards.reminders import OVERLAP, REMINDERS_AT_ONCE
from sayso_storage import outbox
from sayso_storage.requests import search as request_search

TARGET = 1.25
ROUNDS = 11
WARM_UP_CALLS = 6  # from its sixth run on, a prepared statement may get a generic plan


class Work(NamedTuple):
    call: Callable[[], Awaitable[object]]
    calls_a_round: int = 8
    rounds: int = ROUNDS


class Cost(NamedTuple):
    """Milliseconds a call."""

    elapsed: float
    cpu: float  # of the gate and Postgres


async def measure_tables(folder: Path, pending: int) -> None:
    await asyncio.gather(fill(folder / "small", pending // 100), fill(folder / "large", pending))
    await _compare(folder / "small", folder / "large", pending)


async def _compare(small_home: Path, large_home: Path, pending: int) -> None:
    async with (
        open_site(small_home) as small,
        open_site(large_home) as large,
        _workload(small) as on_small,
        _workload(large) as on_large,
    ):
        sizes = " | ".join(f"{count * 10:,} finished, {count:,} pending" for count in (pending // 100, pending))
        print(f"| Median ms | {sizes} | Time ratio | CPU ratio | Both within {TARGET} |\n{'|---' * 6}|")
        for name in on_small:
            few, many = await _in_turns([(small, on_small[name]), (large, on_large[name])])
            elapsed, cpu = many.elapsed / few.elapsed, many.cpu / few.cpu
            verdict = "yes" if max(elapsed, cpu) <= TARGET else "**no**"
            print(f"| {name} | {few.elapsed:.2f} | {many.elapsed:.2f} | {elapsed:.2f} | {cpu:.2f} | {verdict} |")


async def _in_turns(sides: Sequence[tuple[Site, Work]]) -> list[Cost]:
    costs: list[list[Cost]] = [[] for _ in sides]
    for _, work in sides:
        for _ in range(min(WARM_UP_CALLS, work.calls_a_round - 1)):
            await work.call()
    for _ in range(sides[0][1].rounds):
        for rounds, (site, work) in zip(costs, sides, strict=True):
            rounds.append(await _round(site, work))
    return [Cost(*map(statistics.median, zip(*rounds, strict=True))) for rounds in costs]


async def _round(site: Site, work: Work) -> Cost:
    times = []
    async with cpu_used(site) as used:
        for _ in range(work.calls_a_round):
            started = time.perf_counter()
            await work.call()
            times.append(time.perf_counter() - started)
    return Cost(statistics.median(times) * 1000, (used.gate + used.postgres) / len(times) * 1000)


@asynccontextmanager
async def _workload(site: Site) -> AsyncIterator[dict[str, Work]]:
    """Reading comes first, since the rest makes the small database larger."""
    clients = Clients.of(site.gate.url)
    requester, reviewer, manager = bearer("bench", "requester"), *(bearer(n, "reviewer") for n in ("bench", "manager"))
    browser, managers_browser = await _signed_in(site, "bench"), await _signed_in(site, "manager")
    old = await site.services.database.value("SELECT min(id) FROM requests WHERE status = 'pending'")
    async with aiohttp.ClientSession(site.gate.url, raise_for_status=True) as http, clients.requester, clients.reviewer:

        async def get(path: str, headers: dict[str, str]) -> None:
            async with http.get(path, headers=headers) as response:
                await response.read()

        pages = {
            "Requester's list": ("/v1/requests", requester),
            "Requester's list, pending": ("/v1/requests?status=pending", requester),
            "Reviewer's list": ("/v1/requests", reviewer),
            "Reviewer's list, pending": ("/v1/requests?status=pending", reviewer),
            "Reviewer's list, a status that none has": ("/v1/requests?status=failed", reviewer),
            "List of a reviewer whom nothing has reached": ("/v1/requests", manager),
            "Inbox, pending": ("/inbox", browser),
            "Inbox, pending, filtered": ("/inbox?requester=bench&tool=refund&route=default", browser),
            "Inbox, pending, a filter that none fits": ("/inbox?risk=high", browser),
            "Inbox, pending, of that reviewer": ("/inbox", managers_browser),
            "Inbox, one request": (f"/inbox/requests/{old}", browser),
            "Inbox, history": ("/inbox/history", browser),
        }
        yield {name: Work(partial(get, *page)) for name, page in pages.items()} | {
            "Inbox, a search with no match": Work(partial(get, "/inbox/history?q=absent", browser), 1),
            "Looking for due timers and reminders": Work(partial(_look_for_timers, site), 20),
            "A cycle": Work(clients.cycle, 15),
            "64 cycles at once": Work(lambda: asyncio.gather(*(clients.cycle() for _ in range(64))), 2),
            f"{TIMERS_AT_ONCE} requests asked, and expired after 1 s": Work(partial(_expire, clients), 1, 3),
        }


async def _signed_in(site: Site, reviewer: str) -> dict[str, str]:
    link = await site.services.sign_ins.new_link(reviewer)
    return {"Cookie": f"{SIGN_IN_COOKIE}={await site.services.sign_ins.redeem(link.rpartition('/')[2])}"}


async def _look_for_timers(site: Site) -> None:
    """The queries of the two sweeps, sent from here so that they can be timed. Every request is past its reminder."""
    database, now, leads = site.services.database, site.services.clock.now(), {("default", 0): timedelta(days=2)}
    await request_search.next_timers(database, TIMERS_AT_ONCE)
    await outbox.due_reminders(database, leads, now - OVERLAP, now, REMINDERS_AT_ONCE)


async def _expire(clients: Clients) -> None:
    async def one() -> None:
        await clients.requester.wait(await clients.requester.submit("refund", ARGS, expires_in=1))

    await asyncio.gather(*(one() for _ in range(TIMERS_AT_ONCE)))
