"""`sayso policy diff`: what a new configuration would have made of past requests.

The gate is imported inside the functions, so that `sayso --help` does not load it.
"""

import json
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import aclosing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

import click

from sayso_bot.channels.cards.text import visible_line
from sayso_bot.cli.operator import config_option, load_policy, with_services
from sayso_bot.cli.progress import progress_shown
from sayso_bot.cli.terminal import Failure, json_option
from sayso_gate.model.errors import Invalid
from sayso_gate.model.plural import plural
from sayso_gate.model.wall_clock import WallClock

if TYPE_CHECKING:
    from sayso_gate.rules.hindsight.diff import Changed, Fate, Unjudged
    from sayso_gate.services import Services

_HEADINGS = {"laxer": "Laxer", "stricter": "Stricter", "rerouted": "On another route", "unknown": "Unknown"}
_MOST_LINES = 20  # under each heading
_EXAMPLES = 3


@click.command()
@click.argument("new", type=click.Path(dir_okay=False, path_type=Path))
@config_option
@click.option(
    "--since", metavar="TIME", default="30d", help="A duration like 24h, or a date or time. The default is 30d."
)
@json_option
def diff(new: Path, config_path: Path | None, since: str, as_json: bool) -> None:
    """Try a new configuration on past requests, and show what changes.

    NEW is the file to try, and needs none of its secrets. Nothing is changed, and differences do not make it fail.

    Each request is judged as it was first sent. It has changed if its verdict, route, quorum or self_approval differs.
    Learning, grants, halts and the people on a route are left out, so "ask" includes what has been learned. Limits are
    judged by replaying past claims, from one window before --since.

    A request is unknown if its verdict depends on something that history did not keep: its workspace, a value that was
    masked, shortened or erased, or a total to which such a value may have added.

    --json gives `since`, the number of `requests`, and two lists. Each of `unknown` has `id` and `reason`. Each of
    `changed` also has `requester`, `tool`, the verdicts `before` and `after`, `direction` (laxer, stricter or
    rerouted), and `before_route`, `after_route`, `before_quorum` and `after_quorum`, which are null unless it asks.
    """
    from sayso_gate.features.audit.export import Filter, export
    from sayso_gate.features.stats.report import start_of
    from sayso_gate.rules.hindsight.diff import PolicyDiff

    proposed = load_policy(new).with_implied_requester()

    async def compare(services: "Services", report: _Summary | _Listing) -> None:
        start = start_of(since, services.clock.now())
        comparison = PolicyDiff(services.rights.config, proposed, start)
        with progress_shown("Judging past requests"):
            async with aclosing(export(services.database, Filter(since=comparison.start))) as rows:
                async for row in rows:
                    for finding in comparison.take(row):
                        report.add(finding)
        report.show(start, comparison.requests)

    with TemporaryFile("w+") as changed, TemporaryFile("w+") as unknown:
        report = _Listing(changed, unknown) if as_json else _Summary()
        try:
            with_services(config_path, lambda services: compare(services, report))
        except Invalid as error:
            raise Failure(str(error)) from None


class _Listing:
    """Every finding, as JSON. The lists wait in files, so that memory does not grow with them."""

    def __init__(self, changed: IO[str], unknown: IO[str]) -> None:
        self._lists = {"changed": changed, "unknown": unknown}

    def add(self, finding: "Changed | Unjudged") -> None:
        from sayso_gate.rules.hindsight.diff import Changed

        entry: dict[str, object] = {"id": finding.id}
        if isinstance(finding, Changed):
            for side, fate in (("before", finding.before), ("after", finding.after)):
                entry |= {side: fate.verdict, f"{side}_route": fate.route, f"{side}_quorum": fate.quorum}
            entry |= {"direction": finding.direction, "requester": finding.requester, "tool": finding.tool}
        items = self._lists["changed" if isinstance(finding, Changed) else "unknown"]
        items.write((", " if items.tell() else "") + json.dumps(entry | {"reason": finding.reason}))

    def show(self, since: datetime, requests: int) -> None:
        sys.stdout.write(f'{{"since": "{since.isoformat()}", "requests": {requests}')
        for name, items in self._lists.items():
            sys.stdout.write(f', "{name}": [')
            items.seek(0)
            shutil.copyfileobj(items, sys.stdout)
            sys.stdout.write("]")
        sys.stdout.write("}\n")


class _Summary:
    """Findings of one kind are counted together. What became laxer comes first, since that is where harm can be."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = {section: Counter() for section in _HEADINGS}
        self._examples: dict[str, list[str]] = defaultdict(list)

    def add(self, finding: "Changed | Unjudged") -> None:
        from sayso_gate.rules.hindsight.diff import Changed

        section, line = "unknown", finding.reason
        if isinstance(finding, Changed):
            change = f"{_in_words(finding.before)} -> {_in_words(finding.after)}"
            section, line = finding.direction, f"{finding.tool} by {finding.requester}: {change}. {finding.reason}"
        self._counts[section][line] += 1
        if len(self._examples[line]) < _EXAMPLES:
            self._examples[line].append(finding.id)

    def show(self, since: datetime, requests: int) -> None:
        unknown = self._counts["unknown"].total()
        changed = sum(counts.total() for counts in self._counts.values()) - unknown
        click.echo(
            f"{plural(requests, 'request')} since {WallClock().dated(since)}: "
            f"{changed:,} changed, {unknown:,} unknown, {requests - changed - unknown:,} the same."
        )
        for line in self._sections():
            click.echo(line)

    def _sections(self) -> Iterator[str]:
        for section, counts in self._counts.items():
            if counts:
                yield f"\n{_HEADINGS[section]}: {counts.total():,}"
            for line, count in counts.most_common(_MOST_LINES):
                yield f"{count:>7,}  {visible_line(line)}"
                yield f"{'':9}{', '.join(self._examples[line])}{', ...' if count > _EXAMPLES else ''}"
            if len(counts) > _MOST_LINES:
                yield f"{'':9}And {plural(len(counts) - _MOST_LINES, 'more kind')}, which --json lists."


def _in_words(fate: "Fate") -> str:
    if fate.route is None:
        return fate.verdict
    return f"ask on {fate.route} (quorum {fate.quorum}{'' if fate.self_approval else ', no self-approval'})"
