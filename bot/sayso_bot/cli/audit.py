"""`sayso audit`: check and export the audit trail.

The server is imported inside the commands, so that `sayso --help` does not load it.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso.home import home
from sayso_bot.cli.backup import acknowledge
from sayso_bot.cli.operator import clean_failures, config_option, load_operator_config, with_services
from sayso_bot.cli.progress import progress_beside_output, progress_shown
from sayso_bot.cli.terminal import Failure

if TYPE_CHECKING:
    from sayso_gate.services import Services


def _moment(text: str) -> datetime:
    from sayso_gate.rules.config.values import parse_time

    return parse_time(text)


def _check_period(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise click.UsageError("--since must be earlier than --until.")


_FILE = click.Path(dir_okay=False, path_type=Path)
_since_option = click.option(
    "--since", type=_moment, metavar="TIME", help="From this date or time on. UTC, unless it has an offset."
)
_until_option = click.option(
    "--until", type=_moment, metavar="TIME", help="Before this time. A date means the start of that day."
)


@click.group(commands=[acknowledge])
def audit() -> None:
    """Check, export or pack the audit trail."""


@audit.command()
@config_option
@click.option(
    "--head",
    "head_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A copy of the signed head to check against, instead of the one in SAYSO_HOME.",
)
@click.option("--pack", "pack_path", type=_FILE, help="Check this pack instead. It needs no gate, only --jwks.")
@click.option("--jwks", type=_FILE, help="The gate's public keys, from its /.well-known/jwks.json.")
def verify(config_path: Path | None, head_path: Path | None, pack_path: Path | None, jwks: Path | None) -> None:
    """Check the audit trail, or a pack. Exits 0 only if it is intact."""
    if not pack_path and not jwks:
        _verify_trail(config_path, head_path)
    elif pack_path and jwks and not head_path:
        from sayso_bot.cli.audit_pack import check

        check(pack_path, jwks)
    else:
        raise click.UsageError("To check a pack, give both --pack and --jwks, and no --head.")


def _verify_trail(config_path: Path | None, head_path: Path | None) -> None:
    from sayso_gate.features.audit.head import HEAD_FILE, HeadError, lost_heads, read_head
    from sayso_gate.features.audit.verify import verify as verify_trail

    head_path = head_path or home() / HEAD_FILE
    try:
        head, lost = read_head(head_path), lost_heads(home())
    except HeadError as error:
        raise Failure(str(error)) from None
    with progress_shown("Checking the trail"):
        report = with_services(
            config_path, lambda services: verify_trail(services.database, services.keys, head, lost.values())
        )

    if head is None:
        click.echo(f"There is no signed head at {head_path}, so events cut from the trail's end would not be noticed.")
    for line in (*report.gaps, *report.faults):
        click.echo(line)
    if report.fault_count:
        raise Failure(f"The audit trail is not intact. Faults found: {report.fault_count}.")
    click.echo(
        f"The audit trail is intact: {report.sealed} events sealed, {report.erased} erased, "
        f"{report.unsealed} not sealed yet."
    )


@audit.command()
@config_option
@click.option("--out", type=_FILE, required=True, help="The zip to write. It replaces an earlier one of that name.")
@_since_option
@_until_option
def pack(config_path: Path | None, out: Path, since: datetime | None, until: datetime | None) -> None:
    """Write a signed zip of a period, for an auditor."""
    from sayso_bot.cli.audit_pack import write

    _check_period(since, until)
    write(config_path, out, since, until)


@audit.command()
@config_option
@_since_option
@_until_option
@click.option("--tool", metavar="NAME", help="Only requests for this tool.")
@click.option(
    "--person", metavar="WHO", help="A reviewer's name or platform id, a requester, or whom a request was made for."
)
@click.option("--workflow", metavar="NAME", help="Only requests of this workflow.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    default="jsonl",
    help="The default is jsonl.",
)
@click.option(
    "--after", type=click.IntRange(0), metavar="POSITION", help="Only sealed events after it, in the chain's order."
)
@click.option("--follow", is_flag=True, help="Write sealed events, and go on as more are sealed.")
def export(config_path: Path | None, form: str, after: int | None, follow: bool, **filters: Any) -> None:
    """Write events to standard output, oldest first."""
    import uvloop

    from sayso_bot.cli.audit_follow import Follower
    from sayso_gate.features.audit import export
    from sayso_gate.features.audit.export import Filter
    from sayso_gate.features.audit.export import export as export_rows

    if follow and filters["until"]:
        raise click.UsageError("--follow has no end, so it takes no --until.")
    _check_period(filters["since"], filters["until"])
    write = export.write_csv if form == "csv" else export.write_jsonl

    async def write_rows(services: "Services") -> None:
        async with aclosing(export_rows(services.database, Filter(**filters))) as rows:
            await write(rows, sys.stdout)

    async def write_sealed() -> None:
        follower = Follower(load_operator_config(config_path), home(), Filter(**filters), after or 0)
        async with aclosing(follower.rows(follow=follow)) as rows:
            await write(rows, sys.stdout)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="", line_buffering=follow)
    with clean_failures(), _ending_quietly() if follow else progress_beside_output("Writing events"):
        if follow or after is not None:
            uvloop.run(write_sealed())
        else:
            with_services(config_path, write_rows)


@contextmanager
def _ending_quietly() -> Iterator[None]:
    """For a command whose usual end is Ctrl-C, or a reader that leaves."""
    try:
        yield
    except (KeyboardInterrupt, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail too
