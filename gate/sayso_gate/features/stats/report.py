"""Builds the report on reviewers' burden for a window of time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from msgspec.structs import replace

from sayso_gate.engine.clock import Clock
from sayso_gate.engine.rights import Rights
from sayso_gate.features.stats.model import Band, Day, DecisionCounts, Person, Report, RequestCounts
from sayso_gate.features.stats.relaxing import LEAST_APPROVALS, relaxable
from sayso_gate.model.errors import Invalid
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.values import parse_duration, parse_time
from sayso_storage import horizon
from sayso_storage.db.database import Database
from sayso_storage.stats import LISTED, SPREAD_SECONDS, DecisionGroup, RequestGroup, Sums, sum_up

DEFAULT_WINDOW = "7d"
LONGEST_WINDOW = timedelta(days=3650)


class Stats:
    def __init__(self, database: Database, rights: Rights, clock: Clock) -> None:
        self._database = database
        self._rights = rights
        self._clock = clock
        self._turn = asyncio.Lock()

    async def report_for(self, reviewer: str, window: str) -> Report:
        """A report may hold a connection for seconds, so reviewers take turns and leave the pool to approvals."""
        async with self._turn:
            return await self.report(window, reviewer)

    async def report(self, window: str = DEFAULT_WINDOW, reviewer: str | None = None) -> Report:
        """`window` is a duration or the time when it starts. A reviewer gets the routes that name them, whole."""
        config, now = self._rights.config, self._clock.now()
        since = start_of(window, now)
        erased_before = await horizon.later_than(self._database, since)
        since = erased_before or since
        routes = None if reviewer is None else list(config.first_stages(reviewer))
        sums = await sum_up(self._database, since, routes=routes, least_approvals=LEAST_APPROVALS)
        overall = next(group for group in sums.decisions if group.reviewer is None and group.day is None)
        return Report(
            since=since,
            until=now,
            erased_before=erased_before,
            quick_seconds=SPREAD_SECONDS[0],
            requests=_request_counts(sums.requests),
            decisions=_decision_counts(overall),
            spread=_spread(overall),
            people=_people(config, sums),
            days=_days(sums, since.date(), now.date()),
            most_rejected=sums.rejected,
            agreed=[
                replace(row, workspace=row.workspace and self._rights.masker.text(row.workspace)) for row in sums.agreed
            ],
            relaxable=[found for tool in sums.unrefused if (found := relaxable(config, tool))][:LISTED],
        )


def start_of(window: str, now: datetime) -> datetime:
    try:
        return now - parse_duration(window)
    except ValueError:
        pass
    try:
        start = parse_time(window)
    except ValueError:
        raise _bad_window() from None
    if not now - LONGEST_WINDOW <= start <= now:
        raise _bad_window()
    return start


def _bad_window() -> Invalid:
    how = "a duration like 24h or 30d, or a past date or time like 2027-01-31"
    return Invalid("bad_since", f"Write `since` as {how}, at most {LONGEST_WINDOW.days} days back.")


def _request_counts(groups: Sequence[RequestGroup]) -> RequestCounts:
    settled: Counter[str] = Counter()
    for group in groups:
        settled[group.settled] += group.requests
    return RequestCounts(
        total=settled.total(),
        asked=settled["asked"],
        policy=settled["policy"],
        learned=settled["learned"],
        denied=settled["denied"],
        repeated=settled["repeated"],
        automatic_share=_share(settled["policy"] + settled["learned"], settled.total()),
        escalated=sum(group.requests for group in groups if group.stage),
        expired=sum(group.expired for group in groups),
        unclaimed=sum(group.unclaimed for group in groups),
    )


def _decision_counts(group: DecisionGroup | None) -> DecisionCounts:
    group = group or DecisionGroup()
    return DecisionCounts(
        total=group.decisions,
        approved=group.approved,
        rejected=group.decisions - group.approved - group.edited,
        edited=group.edited,
        median_seconds=group.median and round(group.median, 3),
        p90_seconds=group.p90 and round(group.p90, 3),
        quick_share=_share(group.quickly_approved, group.approved),
    )


def _spread(group: DecisionGroup) -> list[Band]:
    counts = (after - before for before, after in pairwise((0, *group.within, group.decisions)))
    return list(map(Band, (*SPREAD_SECONDS, None), counts))


def _people(config: Config, sums: Sums) -> list[Person]:
    asked: Counter[str] = Counter()
    for group in sums.requests:
        if group.settled == "asked":
            asked.update(dict.fromkeys(config.route(group.route).reviewers(group.stage), group.requests))
    decided = {group.reviewer: group for group in sums.decisions if group.reviewer}
    names = sorted({*asked, *decided}, key=lambda name: (-asked[name], name))
    return [Person(name, asked[name], _decision_counts(decided.get(name))) for name in names]


def _days(sums: Sums, first: date, last: date) -> list[Day]:
    requests = defaultdict(list)
    for group in sums.requests:
        requests[group.day].append(group)
    decided = {group.day: group for group in sums.decisions}
    days = (first + timedelta(days=number) for number in range((last - first).days + 1))
    return [Day(day, _request_counts(requests[day]), _decision_counts(decided.get(day))) for day in days]


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
