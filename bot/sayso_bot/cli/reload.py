"""`sayso reload`: put the configuration file in force in the running gate.

The server is imported inside the functions, so that `sayso --help` does not load it.
"""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.home import home
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import clean_failures, config_file, config_option
from sayso_bot.cli.terminal import Failure, say

if TYPE_CHECKING:
    from sayso_gate.engine.roll_call import Answer


@click.command()
@config_option
def reload(config_path: Path | None) -> None:
    """Put the configuration file in force in the running gate.

    Prints what changed, and exits 0 only once the gate has applied all of it. The file counts as whole once it has lain
    still for half a second.
    """
    if not put_in_force(config_path):
        raise Failure("No gate is running on this configuration's database. `sayso serve` reads the file as it starts.")


def put_in_force(config_path: Path | None, *, after_edit: bool = False) -> bool:
    """Prints what changed. False if no gate is running; raises `Failure` if one is, and has not applied the file.

    `after_edit`: the operator has asked for one change of rights, not for the whole file. So a file that had been left
    behind is refused, and what else in it needs a restart is only mentioned.
    """
    import uvloop

    path = config_file(config_path)
    with clean_failures():
        answers = uvloop.run(_ask_replicas(path, even_if_outdated=not after_edit))
    applied = [answer for _, answer in answers if answer and answer.refusal is None]
    others = [
        f"The gate on {address} " + (f"did not reload: {answer.refusal}." if answer else "did not answer in time.")
        for address, answer in answers
        if answer not in applied
    ]
    if not applied:
        if others:
            is_known = all(answer for _, answer in answers)
            outcome = "The old configuration stays in force." if is_known else "Run `sayso reload` again to be sure."
            raise Failure("\n".join([*others, outcome]))
        return False

    changes = dict.fromkeys(change for answer in applied for change in answer.changes)
    for change in _without_contents_of_new_tables(changes):
        click.echo(visible_line(change))
    for other in others:
        say(f"{other} It serves nothing unless its own file has these rights.")
    if waiting := dict.fromkeys(name for answer in applied for name in answer.needs_restart):
        note = f"These changes need a restart of the gate: {', '.join(waiting)}. The rest is in force."
        if not after_edit:
            raise Failure(note)
        say(note)
        return True
    where = f" on {len(applied)} replicas" if len(applied) > 1 else ""
    click.echo(f"{path} is in force{where}." + ("" if changes else " Nothing changed."))
    return True


def _without_contents_of_new_tables(changes: Collection[str]) -> list[str]:
    """One line will do for a table that the operator has just written. The audit trail keeps each of its keys."""
    new_tables = tuple(f"{change.removesuffix(': added')}." for change in changes if change.endswith(": added"))
    return [change for change in changes if not change.startswith(new_tables)]


async def _ask_replicas(path: Path, *, even_if_outdated: bool) -> list[tuple[str, "Answer | None"]]:
    from sayso_bot.server.process import open_services
    from sayso_bot.server.reload import read_settled
    from sayso_bot.server.state import with_local_requester
    from sayso_gate.engine.clock import Clock
    from sayso_gate.engine.roll_call import Reload
    from sayso_storage.db.errors import DatabaseUnused

    config = with_local_requester(await read_settled(path), home())
    try:
        async with open_services(config, home(), Clock()) as services:
            since = await services.epochs.latest_number()
            return await services.roll_call.reload(Reload(services.epochs.fingerprint(config), even_if_outdated, since))
    except DatabaseUnused:
        return []
