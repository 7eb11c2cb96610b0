"""Prints what three limits add to a cycle, and what a million charges in their windows add to that. Needs Linux.

Three gates, each on a Postgres of its own, are measured in turns.
"""

import statistics
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import click
import uvloop

from bench.cycles import ARGS, AT_ONCE, Clients, per_second
from bench.scale.site import Site, cpu_used, open_site

CUSTOMERS = 100
_POLICY = """
[tools.refund]
effect = "purchase"
amount_arg = "amount"
[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount <= 50'
then = "allow"
"""
_LIMITS = "".join(
    f"""[[limits]]\nname = "{name}"\nwhen = 'tool == "refund"'\nmax = 1000000000000\nwindow = "24h"\n{terms}\n"""
    for name, terms in {
        "refunds per customer": 'sum = "amount"\nper = "args.customer"\nthen = "ask"',
        "calls per requester": 'per = "requester"\nthen = "ask"',
        "refunds in all": 'sum = "amount"\nthen = "deny"',
    }.items()
)
# A third goes to each limit, spread over its counters and over the past 23 hours.
_FILL = """
INSERT INTO charges
SELECT counter, now() - interval '23 hours' * (1 - n::float / share), n, 1, lpad(to_hex(n), 20, '0')
FROM (SELECT counter, $1 / 3 / count(*) OVER (PARTITION BY limit_name) + 1 AS share FROM counters) c,
     generate_series(1, share) n
"""
_customers = count()


class Cost(NamedTuple):
    """Of one cycle, in seconds."""

    time: float
    cpu: float  # of the gate and Postgres together


async def approved_by_a_person(clients: Clients) -> None:
    request = await clients.requester.submit("refund", _args(120))
    await clients.reviewer.decide(request, "approve", digest=request.digest)
    await clients.requester.claim(request)


async def allowed_by_a_rule(clients: Clients) -> None:
    await clients.requester.ask("refund", _args(12.5))


def _args(amount: float) -> dict[str, object]:
    return {**ARGS, "amount": amount, "customer": f"customer-{next(_customers) % CUSTOMERS}"}


async def _cost(site: Site, cycle: Callable[[], Awaitable[None]], at_once: int, seconds: float) -> Cost:
    async with cpu_used(site) as used:
        started = perf_counter()
        rate = await per_second(cycle, at_once, seconds)
        cycles = rate * (perf_counter() - started)
    return Cost(1 / rate, (used.gate + used.postgres) / cycles)


async def _fill(site: Site, charges: int) -> None:
    async with site.services.database.connection(seconds=None) as connection:
        await connection.execute("TRUNCATE charges")
        await connection.execute(_FILL, charges)
        await connection.execute("VACUUM ANALYZE charges")
        await connection.execute("CHECKPOINT")


def _ratios(costs: list[Cost], bases: list[Cost]) -> str:
    pairs = list(zip(costs, bases, strict=True))
    time = statistics.median(cost.time / base.time for cost, base in pairs)
    return f"{time:.2f} | {statistics.median(cost.cpu / base.cpu for cost, base in pairs):.2f}"


async def _compare(folder: Path, charges: int, seconds: float, rounds: int) -> None:
    async with AsyncExitStack() as stack:
        gates = []
        for name, limits in {"none": "", "few": _LIMITS, "many": _LIMITS}.items():
            site = await stack.enter_async_context(open_site(folder / name, _POLICY + limits))
            clients = Clients.of(site.gate.url)
            stack.push_async_callback(clients.close)
            for _ in range(CUSTOMERS):  # warms it up, and opens every counter
                await allowed_by_a_rule(clients)
            gates.append((site, clients))
        await _fill(gates[-1][0], charges)
        print(f"| Cycle | CPU without limits, ms | Three limits: time | CPU | {charges:,} charges more: time | CPU |")
        print("|---|--:|--:|--:|--:|--:|")
        for cycle in (approved_by_a_person, allowed_by_a_rule):
            for at_once in (AT_ONCE, 1):
                turns = [
                    [await _cost(site, partial(cycle, clients), at_once, seconds) for site, clients in gates]
                    for _ in range(rounds)
                ]
                none, few, many = map(list, zip(*turns, strict=True))
                title = f"{cycle.__name__.replace('_', ' ').capitalize()}, {at_once} at once"
                cpu = statistics.median(cost.cpu for cost in none) * 1000
                print(f"| {title} | {cpu:.2f} | {_ratios(few, none)} | {_ratios(many, few)} |", flush=True)


@click.command(help=__doc__)
@click.option("--charges", default=1_000_000, show_default=True, type=click.IntRange(1))
@click.option("--seconds", default=0.5, show_default=True, type=click.FloatRange(0.05), help="Length of a turn.")
@click.option("--rounds", default=7, show_default=True, type=click.IntRange(1))
def main(charges: int, seconds: float, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(_compare(Path(folder), charges, seconds, rounds))


if __name__ == "__main__":
    main()
