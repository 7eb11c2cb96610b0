"""The route /metrics. It needs no key, so it names no person and quotes nothing that a requester wrote.

Every figure is a gauge read from the database: all replicas give the same, and a restart resets nothing.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from sayso_gate.features.stats.model import Report
from sayso_gate.rules.config import Config
from sayso_gate.rules.config.values import parse_duration
from sayso_gate.services import Services
from sayso_storage.health import read_health

WINDOW = "24h"
TIME_TO_REPORT = timedelta(minutes=15)  # a younger claim's action may simply still be running
REST_FACTOR = 100  # a reading is kept this many times as long as it took, so scrapes use 1% of one connection

Source = Callable[[Services], Awaitable[Iterable[Metric]]]


class Metrics:
    """Answers scrapes from one reading of each source."""

    def __init__(self, services: Services) -> None:
        self._readings = [_Reading(services, source) for source in (_read_health, _read_burden)]

    async def serve(self, http: web.Request) -> web.Response:
        body = b"".join([await reading.text() for reading in self._readings])
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


class _Reading:
    def __init__(self, services: Services, source: Source) -> None:
        self._services = services
        self._source = source
        self._lock = asyncio.Lock()
        self._text = b""
        self._made_at: datetime | None = None
        self._rest = timedelta()

    async def text(self) -> bytes:
        clock = self._services.clock
        async with self._lock:
            start = clock.now()
            if self._made_at is None or clock.has_passed(self._rest, self._made_at):
                self._text = generate_latest(_Collected(await self._source(self._services)))
                self._made_at, self._rest = start, (clock.now() - start) * REST_FACTOR
            return self._text


@dataclass(frozen=True)
class _Collected:
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def _read_health(services: Services) -> Iterable[Metric]:
    now = services.clock.now()
    health = await read_health(
        services.database, since=now - parse_duration(WINDOW), claimed_before=now - TIME_TO_REPORT
    )

    def age(moment: datetime | None) -> int:
        return max(0, int((now - moment).total_seconds())) if moment else 0

    halted = {halt.requester for halt in await services.halts.in_effect()}
    figures = (
        (
            "halted_requesters",
            "Requesters that are halted",
            len(services.rights.config.requesters if None in halted else halted),
        ),
        ("pending_requests", "Requests that wait for a decision", health.pending),
        ("pending_age_seconds", "Age of the oldest of them", age(health.oldest_pending)),
        ("outbox_jobs", "Cards, notices and callbacks that wait to be sent", health.jobs),
        ("outbox_lag_seconds", "Age of the oldest of them", age(health.oldest_job)),
        ("failing_deliveries", "Deliveries that have failed and will be tried again", health.failing_jobs),
        ("abandoned_cards", f"Cards that a chat refused for good, over {WINDOW}", health.abandoned_cards),
        ("sealer_lag_seconds", "Age of the oldest audit event that is not sealed", age(health.oldest_unsealed)),
        ("timer_lag_seconds", "How long the most overdue timer has waited", age(health.next_timer)),
        ("claims_without_outcome", f"Claims whose outcome is overdue, over {WINDOW}", health.silent_claims),
    )
    return [GaugeMetricFamily(f"sayso_{name}", f"{meaning}.", value) for name, meaning, value in figures]


async def _read_burden(services: Services) -> Iterable[Metric]:
    return _burden(await services.stats.report(WINDOW), services.rights.config)


def _burden(report: Report, config: Config) -> Iterator[Metric]:
    requests, decisions = report.requests, report.decisions
    settled = {name: getattr(requests, name) for name in ("asked", "policy", "learned", "denied", "repeated")}
    covered = round((report.until - report.since).total_seconds())
    yield GaugeMetricFamily("sayso_report_seconds", f"Time covered: {WINDOW}, less what has been erased.", covered)
    yield _gauges("requests", "Requests, by how they were settled", "settled", settled)
    yield _gauge("automatic_ratio", "Share of requests approved by policy or learning", requests.automatic_share)
    yield _gauge("escalations", "Requests that went past their first stage", requests.escalated)
    expiries = {"unanswered": requests.expired, "unclaimed": requests.unclaimed}
    yield _gauges("expiries", "Requests that expired", "cause", expiries)

    verdicts = {name: getattr(decisions, name) for name in ("approved", "rejected", "edited")}
    yield _gauges("decisions", "Decisions of reviewers", "verdict", verdicts)
    times = {"median": decisions.median_seconds, "p90": decisions.p90_seconds}
    yield _gauges("decision_seconds", "Time to decide", "statistic", times)
    quick = f"Share of approvals given within {report.quick_seconds} seconds"
    yield _gauge("quick_approval_ratio", quick, decisions.quick_share)
    loads = [person.interruptions for person in report.people] or [0]
    interruptions = {"mean": sum(loads) / len(loads), "max": max(loads)}
    yield _gauges("interruptions_per_reviewer", "Requests put to one reviewer", "statistic", interruptions)

    rejected = {row.tool: row.rejected for row in report.most_rejected if row.tool in config.all_tools}
    yield _gauges("tool_rejections", "Rejections of the declared tools among those most rejected", "tool", rejected)
    yield _gauge("agreed_patterns", "Listed patterns that several reviewers approved", len(report.agreed))
    yield _gauge("relaxable_tools", "Listed tools that were never refused and could ask less", len(report.relaxable))


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"sayso_{name}", f"{meaning}, over {WINDOW}.", math.nan if value is None else value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"sayso_{name}", f"{meaning}, over {WINDOW}.", labels=[label])
    for text, value in values.items():
        family.add_metric([text], math.nan if value is None else value)
    return family
