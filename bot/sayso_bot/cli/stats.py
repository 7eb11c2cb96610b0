"""`sayso stats`: how much the gate asks of its reviewers.

The server is imported inside the command, so that `sayso --help` does not load it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso_bot.cli.operator import config_option, with_services
from sayso_bot.cli.table import table
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from sayso_gate.features.stats.model import Report


@click.command()
@config_option
@click.option("--since", metavar="TIME", help="A duration like 24h or 30d, or a date or time. The default is 7d.")
@json_option
def stats(config_path: Path | None, since: str | None, as_json: bool) -> None:
    """Show how much reviewers are asked, and what could ask less.

    It covers the requests made since TIME, which is in UTC unless it has an offset, as far back as retention and
    erasure have left them. --json has the fields of GET /v1/stats, which /openapi.json describes.

    A tool could ask less if it was approved 20 times and never rejected, replanned or edited. High-risk tools and those
    that run commands are never named.
    """
    import msgspec

    from sayso_gate.features.stats.report import DEFAULT_WINDOW
    from sayso_gate.model.errors import Invalid

    try:
        report = with_services(config_path, lambda services: services.stats.report(since or DEFAULT_WINDOW))
    except Invalid as error:
        raise Failure(str(error)) from None
    click.echo(msgspec.json.encode(report) if as_json else "\n".join(_lines(report)))


def _lines(report: "Report") -> Iterator[str]:
    requests, decisions = report.requests, report.decisions
    yield f"{requests.total:,} requests since {WallClock().dated(report.since)}"
    if report.erased_before:
        yield "Earlier history is erased, and left out."
    if not requests.total:
        return
    yield (
        f"  Automatic   {_percent(requests.automatic_share)}: "
        f"{requests.policy:,} by policy, {requests.learned:,} learned"
    )
    yield f"  Refused     {requests.denied:,} by policy, {requests.repeated:,} as repeats of a rejection"
    yield f"  Asked       {requests.asked:,}: {requests.escalated:,} escalated, {requests.expired:,} expired unanswered"
    yield f"  Decisions   {decisions.approved:,} approved, {decisions.rejected:,} rejected, {decisions.edited:,} edited"
    yield f"  Time taken  median {_span(decisions.median_seconds)}, p90 {_span(decisions.p90_seconds)}"
    yield f"  Quick       {_percent(decisions.quick_share)} of approvals came within {report.quick_seconds} s"

    people = [
        (one.reviewer, one.interruptions, made.total, _span(made.median_seconds), _percent(made.quick_share))
        for one in report.people
        for made in [one.decisions]
    ]
    yield from _table(("REVIEWER", "INTERRUPTIONS", "DECISIONS", "MEDIAN", "QUICK"), people)
    rejected = [(row.tool, row.rejected, row.decisions) for row in report.most_rejected]
    yield from _table(("MOST REJECTED", "REJECTIONS", "DECISIONS"), rejected)
    agreed = [
        (row.pattern, row.requester, row.workspace or "-", row.approved, ", ".join(row.reviewers))
        for row in report.agreed
    ]
    yield from _table(("THE TEAM AGREES ON", "REQUESTER", "WORKSPACE", "APPROVALS", "FROM"), agreed)
    relaxable = [(row.tool, row.approved, row.mend) for row in report.relaxable]
    yield from _table(("NEVER REFUSED", "APPROVED", "TO ASK LESS"), relaxable)


def _table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    if rows:
        yield f"\n{table(columns, rows)}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    size, unit = (3600, "h") if seconds >= 3600 else (60, "min") if seconds >= 60 else (1, "s")
    return f"{seconds / size:.1f} {unit}"
