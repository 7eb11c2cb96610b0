"""The route /v1/stats."""

import asyncio
from weakref import WeakKeyDictionary

from sayso_gate.api.endpoint import Call, Endpoint
from sayso_gate.api.models import Body, Label
from sayso_gate.burden.model import Report
from sayso_gate.burden.report import DEFAULT_WINDOW, build_report
from sayso_gate.core import Core

# A report may hold a connection for seconds, so they take turns and leave the pool to approvals.
_turns: WeakKeyDictionary[Core, asyncio.Lock] = WeakKeyDictionary()


class StatsQuery(Body, frozen=True):
    since: Label = DEFAULT_WINDOW


async def read_stats(call: Call, query: StatsQuery) -> Report:
    """Sum up the requests that reached your stage. `since` is a duration, a date or a time."""
    async with _turns.setdefault(call.core, asyncio.Lock()):
        return await build_report(call.core, query.since, call.caller.name)


ENDPOINTS = (Endpoint("GET", "/v1/stats", read_stats, StatsQuery, "reviewer"),)
