"""`sayso hook install`. The work, and the options, are those of `sayso-hook install`."""

import sys

import click

from sayso.hook.install import main


@click.group()
def hook() -> None:
    """Put a coding agent's tool calls to the gate."""


@hook.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def install(arguments: tuple[str, ...]) -> None:
    """Add the hook to a coding agent's settings, and test it."""
    sys.exit(main(arguments, "sayso hook install"))
