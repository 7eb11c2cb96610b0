"""`sayso serve`: run the gate."""

from pathlib import Path

import click

from sayso_bot.cli.operator import clean_failures, config_file
from sayso_bot.cli.service.offer import refuse_if_moved


def _address(text: str) -> str:
    from sayso_gate.rules.config.server import check_listen

    return check_listen(text.strip())


@click.command()
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The gate's TOML configuration. The default is sayso.toml in SAYSO_HOME, made on the first run.",
)
@click.option(
    "--listen", type=_address, metavar="HOST:PORT", help="In place of the file's, so that replicas can share it."
)
def serve(config: Path | None, listen: str | None) -> None:
    """Run the gate until it is stopped."""
    refuse_if_moved()
    # Imported here, so that `sayso --help` does not load the whole server.
    from sayso_bot.server.serve import serve as run_gate

    with clean_failures():
        run_gate(config and config_file(config), listen)
