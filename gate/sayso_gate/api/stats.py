"""The route /v1/stats."""

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import Body, Label
from sayso_gate.features.stats.model import Report
from sayso_gate.features.stats.report import DEFAULT_WINDOW


class StatsQuery(Body, frozen=True):
    since: Label = DEFAULT_WINDOW


async def read_stats(call: ApiCall, query: StatsQuery) -> Report:
    """Sum up all requests on the routes that name you. `since` is a duration, a date or a time."""
    return await call.services.stats.report_for(call.caller.name, query.since)


ENDPOINTS = (Endpoint("GET", "/v1/stats", read_stats, StatsQuery, "reviewer"),)
