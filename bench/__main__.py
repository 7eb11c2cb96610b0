"""Runs Sayso, its last release, DBOS and LangGraph by turns on one Postgres, and prints how they compare.

In a cycle, a request is stored and waited on, a decision is stored, and the waiter wakes and claims it. Each turn has
new processes and an empty database, and nothing of another contender runs meanwhile.

For a quick look at one contender: python -m bench --only sayso --runs 1
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import uvloop

from bench.peers import on_sayso
from bench.peers.postgres import describe, empty_database
from bench.peers.starts import start_seconds
from bench.peers.table import machine, table
from bench.peers.turn import BenchError, give_turn
from bench.release import BASELINE, unpack
from sayso_storage.embedded import embedded_postgres

CONTENDERS = ("dbos", "langgraph", "sayso", "release")
POOLS = {"dbos": (4, 8, 16), "langgraph": (2, 4)}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(CONTENDERS), multiple=True, help="Run only this contender. Repeatable.")
@click.option("--seconds", type=click.FloatRange(0.1, 100), default=2.5, show_default=True, help="Length of a run.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Rounds of all the contenders.")
@click.option("--parked", type=click.IntRange(1, 10_000), default=1000, show_default=True, help="Waiters beside one.")
def main(only: tuple[str, ...], seconds: float, runs: int, parked: int) -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:
            print(uvloop.run(_compare(Path(folder), only or CONTENDERS, seconds, runs, parked)))
    except BenchError as error:
        raise click.ClickException(str(error)) from None


async def _compare(folder: Path, contenders: Sequence[str], seconds: float, runs: int, parked: int) -> str:
    series: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with embedded_postgres(folder / "postgres") as server:
        pools = {peer: await _best_pool(peer, server, seconds / 2) for peer in POOLS if peer in contenders}
        for run in range(runs):
            for contender in contenders:
                async with empty_database(server) as url:
                    if contender == "sayso":
                        figures = await on_sayso.measure(url, folder / f"gate{run}", seconds, parked)
                    elif contender == "release":
                        code = unpack(BASELINE, folder / "release")
                        figures = await on_sayso.measure_release(code, url, folder / f"release{run}", seconds)
                    else:
                        figures = await give_turn(contender, url, pools[contender], seconds, parked)
                click.echo(f"Round {run + 1}, {contender}: {figures['many']:,.0f} cycles/s", err=True)
                for measure, figure in figures.items():
                    series[contender][measure].append(figure)
        if {"sayso", "dbos"} <= set(contenders):
            async with empty_database(server) as url:
                starts = await start_seconds(url, pools["dbos"], folder / "embedded", runs)
            series["sayso"]["start"], series["dbos"]["start"] = starts
        verified = sum(sum(figures.get("verified", ())) for figures in series.values())
        return (
            f"{table(series, parked)}\n\n"
            f"Medians and ranges of {runs} rounds, with runs of {seconds:g} s. "
            f"{''.join(f'The best pool for {peer} was {size}. ' for peer, size in pools.items())}"
            f"All {verified:,.0f} claims of the gates' cycles were found stored and sealed.\n"
            f"{machine()}, {await describe(server)}."
        )


async def _best_pool(peer: str, server: str, seconds: float) -> int:
    speeds = {}
    for pool in POOLS[peer]:
        async with empty_database(server) as url:
            speeds[pool] = (await give_turn(peer, url, pool, seconds, parked=0))["many"]
        click.echo(f"Tuning {peer}, pool of {pool}: {speeds[pool]:,.0f} cycles/s", err=True)
    return max(speeds, key=speeds.__getitem__)


main()
