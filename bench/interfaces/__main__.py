"""Prints a Markdown table of what each interface takes, at its usual size and at ten times that.

Times are medians of wall time. A command's processor time and peak memory are its own, without the gate's.
"""

import tempfile
from pathlib import Path

import aiohttp
import click
import uvloop

from bench.interfaces import asking, batches, controls, records, taps
from bench.interfaces.setting import CONFIG, Setting
from bench.interfaces.table import Table
from sayso_bot.demo.drill.process import GateProcess

# In this order, since the others add to the history that the first one counts.
_PARTS = {
    "records": records.measure,
    "asking": asking.measure,
    "taps": taps.measure,
    "batches": batches.measure,
    "controls": controls.measure,
}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(list(_PARTS)), multiple=True, help="Measure only this part.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Runs of each command.")
@click.option("--characters", type=click.IntRange(1), default=2000, show_default=True, help="The usual argument.")
@click.option("--history", type=click.IntRange(10), default=500, show_default=True, help="The usual history and trace.")
def main(only: tuple[str, ...], runs: int, characters: int, history: int) -> None:
    table = Table()

    async def measure(folder: Path) -> None:
        async with GateProcess(CONFIG, folder / "home") as gate, aiohttp.ClientSession() as http:
            for name, part in _PARTS.items():
                if name in only or not only:
                    await part(Setting(gate, folder, runs, characters, history, http), table)

    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(measure(Path(folder)))
    click.echo(table.markdown())


main()
