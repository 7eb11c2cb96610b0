"""`sayso hook install` and `uninstall`. The work, and the options, are those of `sayso-hook`."""

import sys

import click

from sayso.hook.install.command import main


@click.group()
def hook() -> None:
    """Put a coding agent's tool calls to the gate."""


@hook.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def install(arguments: tuple[str, ...]) -> None:
    """Add the hook to a coding agent's settings, and test it."""
    sys.exit(main("install", arguments, "sayso hook"))


@hook.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def uninstall(arguments: tuple[str, ...]) -> None:
    """Take the hook out of a coding agent's settings."""
    sys.exit(main("uninstall", arguments, "sayso hook"))
