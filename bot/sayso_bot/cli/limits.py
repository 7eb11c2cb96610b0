"""`sayso limits`: what is used of each limit.

The server is imported inside the command, so that `sayso --help` does not load it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from sayso_bot.channels.cards.limits import left_out, owner, terms
from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import json_option, say
from sayso_gate.model.amounts import plain_digits

if TYPE_CHECKING:
    from sayso_gate.features.limits.report import LimitReport, LimitView
    from sayso_gate.services import Services


@click.command()
@config_option
@click.option("--top", type=click.IntRange(1, 10**6), metavar="N", help="How many totals of each. The default is 20.")
@click.option("--acknowledge", is_flag=True, help="Accept the totals of a database that was restored or rewound.")
@json_option
def limits(config_path: Path | None, top: int | None, acknowledge: bool, as_json: bool) -> None:
    """Show what is used of each limit.

    A total is listed as "(not kept)" if its `per` value comes from secret_args or a tool of high sensitivity, or if all
    its requests have been erased. --json gives amounts as decimal text.
    """
    from sayso_gate.features.limits.report import DEFAULT_TOP, HELD_NOTICE

    async def read(services: "Services") -> "LimitReport":
        if acknowledge:
            was_held = await services.limits.acknowledge()
            say(
                "Acknowledged. The totals count as they stand, and calls follow policy again."
                if was_held
                else "Nothing waits to be acknowledged."
            )
        return await services.limit_reports.report(None, top or DEFAULT_TOP)

    report = with_services(config_path, read)
    if as_json:
        click.echo(msgspec.json.encode(report))
        return
    parts = ["\n".join(_lines(limit)) for limit in report.items] or ["The configuration has no [[limits]]."]
    click.echo("\n\n".join([HELD_NOTICE, *parts] if report.held else parts))


def _lines(limit: "LimitView") -> Iterator[str]:
    yield visible_line(f"{limit.name}: {terms(limit)}")
    if limit.totals:
        rows = [(plain_digits(total.used), plain_digits(limit.max), owner(total)) for total in limit.totals]
        yield table(("USED", "OF", "FOR"), rows)
    if remark := left_out(limit):
        yield remark
