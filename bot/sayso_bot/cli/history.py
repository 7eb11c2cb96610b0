"""`sayso history`: see recorded decisions, and erase them."""

import sys
from datetime import datetime

import click

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.records import Records, records_options
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import Failure
from sayso_gate.model.json import Json
from sayso_gate.model.learning import EVERYONE
from sayso_gate.model.plural import plural
from sayso_gate.model.wall_clock import WallClock

_COLUMNS = ("TIME", "REQUEST", "REVIEWER", "REQUESTER", "WORKFLOW", "TOOL", "ACTION", "ANSWER", "REASON")
_COUNTS = ("decisions", "requests", "events", "open_requests")


@click.group()
def history() -> None:
    """See or erase recorded decisions."""


@history.command("list")
@records_options
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
def list_decisions(records: Records, limit: int | None) -> None:
    """List decisions, newest first."""
    pages = records.pages("decisions", most=limit, limit=min(limit or 200, 200))
    decisions = [item for page in pages for item in page["items"]][:limit]
    records.show(decisions, table(_COLUMNS, map(_row, decisions)) if decisions else "No decision is on record.")


@history.command()
@records_options
@click.option("--yes", "-y", is_flag=True, help="Do not ask to confirm.")
def erase(records: Records, yes: bool) -> None:
    """Erase decisions, for good.

    A reviewer's comments and grants go too, and what was learned from them. Who approved what stays, unless the
    operator erases with --reviewer or --everyone.
    """
    if not yes:
        if not sys.stdin.isatty():
            raise Failure("An erasure cannot be undone. Add --yes, or run this on a terminal to be asked.")
        click.confirm(f"Erase {_whose(records.reviewer)}? This cannot be undone.", abort=True, err=True)
    parts = records.pages("erase", confirm=True)
    erased = {name: sum(part[name] for part in parts) for name in _COUNTS}
    traces = f"{plural(erased['events'], 'audit event')} and {plural(erased['requests'], 'request')}"
    text = f"Erased: {plural(erased['decisions'], 'decision')}, and traces in {traces}."
    if records.reviewer is None:
        text += "\nWho approved what stays on record. Only the operator can erase that."
    if erased["open_requests"]:
        text += f"\nLeft as they are: {plural(erased['open_requests'], 'open request')}. Erase again once none is open."
    records.show(erased, text)


def _whose(reviewer: str | None) -> str:
    if reviewer == EVERYONE:
        return "ALL history, including the content of the whole audit trail"
    return f"every trace of {visible_line(reviewer)}" if reviewer else "your learning, grants and comments"


def _row(decision: Json) -> tuple[str, ...]:
    fields = ("request_id", "reviewer", "requester", "workflow", "tool", "action", "verb", "comment")
    return (WallClock().dated(datetime.fromisoformat(decision["at"])), *(decision[field] or "-" for field in fields))
