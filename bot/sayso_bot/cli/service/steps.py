"""The steps that root has the user's account or the gate's take, each in a process of the copied program.

Root so never opens a path that the user chose, and a link or a `file:` reference leads only where they could go anyway.
"""

import os
import shutil
import sys
from pathlib import Path

import click

from sayso.home import REQUESTER_KEY_FILE, SERVICE_FILE, URL_FILE, home
from sayso_bot.cli.failures import plain_failures
from sayso_bot.cli.operator import clean_failures
from sayso_bot.cli.service import archive
from sayso_bot.cli.service.offer import moved_to
from sayso_bot.server.state import write_private


@click.group()
def step() -> None:
    """Each works on the SAYSO_HOME that it is given."""


@step.command()
@click.argument("config", required=False, type=Path)
def gather(config: Path | None) -> None:
    from sayso_bot.cli.service import gathering

    gathering.gather(home(), config, sys.stdout.buffer)


@step.command()
def pack() -> None:
    archive.pack(home(), [path.name for path in home().iterdir()], {}, sys.stdout.buffer)


@step.command()
def unpack() -> None:
    archive.unpack(home(), sys.stdin.buffer)


@step.command()
@click.argument("sayso")
def move_in(sayso: str) -> None:
    from sayso_bot.cli.service import rekeying

    archive.settle(home())
    rekeying.rekey(home(), sayso)


@step.command()
def move_back() -> None:
    for path in archive.settle(home()):
        click.echo(f"Something was in the way, and is now {path}.")


@step.command()
@click.argument("launcher")
@click.argument("url")
@click.argument("moved", nargs=-1)
def leave_address(launcher: str, url: str, moved: tuple[str, ...]) -> None:
    """The requester's key, if there is one, comes on standard input."""
    write_private(home() / SERVICE_FILE, launcher + "\n")
    write_private(home() / URL_FILE, url + "\n")
    for path in (home() / name for name in moved):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    if key := sys.stdin.read():
        write_private(home() / REQUESTER_KEY_FILE, key)


@step.command()
def forget_service() -> None:
    if moved_to():
        (home() / SERVICE_FILE).unlink()


if __name__ == "__main__":
    os.umask(0o077)
    try:
        with plain_failures(), clean_failures():
            step(standalone_mode=False)
    except click.ClickException as failure:
        sys.exit(failure.message)
