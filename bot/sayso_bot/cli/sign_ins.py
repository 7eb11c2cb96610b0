"""`sayso sign-ins`: who is signed in to the inbox, and ending that."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from sayso_gate.services import Services

_METHODS = {"link": "link", "sso": "single sign-on"}


@click.group("sign-ins", invoke_without_command=True)
@config_option
@json_option
@click.pass_context
def sign_ins(context: click.Context, config_path: Path | None, as_json: bool) -> None:
    """List who is signed in to the inbox, or end sign-ins."""
    context.obj = config_path
    if context.invoked_subcommand:
        return
    found = with_services(config_path, lambda services: services.sign_ins.in_force())
    if as_json:
        click.echo(msgspec.json.encode({"items": found}))
        return
    rows = [
        (one.id, one.reviewer, _METHODS[one.method], *map(_when, (one.started_at, one.last_used_at, one.expires_at)))
        for one in found
    ]
    click.echo(table(("ID", "REVIEWER", "HOW", "SINCE", "LAST USED", "ENDS"), rows) if rows else "Nobody is signed in.")


@sign_ins.command()
@click.argument("sign_in", metavar="[ID]", required=False)
@click.option("--reviewer", metavar="NAME", help="End all of this reviewer's.")
@click.option("--all", "everyone", is_flag=True, help="End everyone's.")
@config_option
@click.pass_obj
def end(
    outer_path: Path | None, sign_in: str | None, reviewer: str | None, everyone: bool, config_path: Path | None
) -> None:
    """End sign-ins at once, with their reviewers' unused links."""
    if [sign_in is not None, reviewer is not None, everyone].count(True) != 1:
        raise click.UsageError("Give one of: an ID from `sayso sign-ins`, --reviewer NAME, or --all.")

    async def work(services: "Services") -> int:
        if sign_in is None:
            return await services.sign_ins.end_as_operator(None if reviewer is None else _named(services, reviewer))
        for one in await services.sign_ins.in_force():
            if one.id == sign_in.strip().lower():
                return await services.sign_ins.end_as_operator(one.reviewer, one.id)
        raise Failure("Nothing was ended: no sign-in has that id. `sayso sign-ins` lists them.")

    ended = with_services(config_path or outer_path, work)
    click.echo(f"Ended {ended} sign-in{'' if ended == 1 else 's'}, and any unused links.")


def _named(services: "Services", typed: str) -> str:
    """A mistyped name must not pass for someone who had no sign-in."""
    names = services.rights.config.reviewers
    alike = [typed] if typed in names else [name for name in names if name.casefold() == typed.strip().casefold()]
    if len(alike) != 1:
        raise Failure(visible_line(f"Nothing was ended: no reviewer has that name. There are: {', '.join(names)}."))
    return alike[0]


def _when(moment: datetime | None) -> str:
    return WallClock().dated(moment) if moment else "-"
