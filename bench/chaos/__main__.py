"""Puts requests through real replicas while things break, then checks every promise. Exits 0 only if all hold."""

import gc
import logging
import resource
import shutil
import tempfile
from pathlib import Path

import click
import uvloop

from bench.chaos.orders import STORIES
from bench.chaos.plan import FAULTS, TooFewRequests
from bench.chaos.run import run

_SOCKETS = 20_000  # each request in flight holds a few


@click.command(help=__doc__)
@click.option("--requests", type=click.IntRange(30, 100_000), default=100_000, show_default=True)
@click.option("--faults", type=click.IntRange(0, 1000), default=1000, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Fixes the stories, the faults and their timing.")
@click.option(
    "--rate", type=click.FloatRange(1), default=240, show_default=True, help="New requests a second, at most."
)
@click.option("--story", "stories", type=click.Choice(list(STORIES)), multiple=True, help="Play only these stories.")
@click.option(
    "--fault",
    "kinds",
    type=click.Choice([kind.value for kind in FAULTS]),
    multiple=True,
    help="Inflict only these faults.",
)
def main(requests: int, faults: int, seed: int, rate: float, stories: tuple[str, ...], kinds: tuple[str, ...]) -> None:
    logging.getLogger("sayso_storage.embedded").setLevel(logging.ERROR)  # it warns of each restart
    gc.set_threshold(100_000)  # the ledger only grows, and walking it would take much of the driver's time
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, _SOCKETS), most_files))
    folder = Path(tempfile.mkdtemp(prefix="sayso-chaos-"))
    click.echo(f"Logs, database and side effects are in {folder}, which is kept unless the run passes.", err=True)
    try:
        outcome = uvloop.run(run(folder, requests, faults, seed, rate, stories or STORIES, kinds or FAULTS))
    except TooFewRequests:
        shutil.rmtree(folder)
        raise click.UsageError("These faults need more requests of the story `approve`.") from None
    click.echo("\n".join(outcome.report()))
    if not outcome.verdict.passed:
        raise SystemExit(1)
    shutil.rmtree(folder)


main()
