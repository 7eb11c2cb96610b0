"""Messages, which go to stderr, and results. Text in them cannot act on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from sayso_bot.channels.cards.text import visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Failure(click.ClickException):
    """Ends the command with a message that may quote a request or the gate."""

    def __init__(self, message: str) -> None:
        super().__init__(visible(message))


def say(message: str) -> None:
    click.echo(f"sayso: {visible(message)}", err=True)


def show(text: str, end: str = "") -> None:
    """Print a result: exactly for a program, and so that it cannot act on a terminal."""
    if sys.stdout.isatty():
        click.echo(visible(text))
    else:
        click.echo((text + end).encode(), nl=False)


@contextmanager
def waiting(message: str) -> Iterator[None]:
    """Show a spinner and the time spent on a terminal, and one plain line anywhere else."""
    if not sys.stderr.isatty():
        say(message)
        yield
        return

    # rich is slow to import, and unattended runs have no use for it.
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    say(message)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("Ctrl-C withdraws the request")
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task("", total=None)
        yield
