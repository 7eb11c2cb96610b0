"""The route /v1/limits."""

from typing import Annotated

from msgspec import Meta

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import Body
from sayso_gate.features.limits.report import DEFAULT_TOP, LimitReport


class LimitsQuery(Body, frozen=True):
    top: Annotated[int, Meta(ge=1, le=1000)] = DEFAULT_TOP


async def read_limits(call: ApiCall, query: LimitsQuery) -> LimitReport:
    """List the limits on your routes, each with its `top` highest totals. Amounts are decimal text.

    You see all totals of a limit if you are on its `route`, or on the routes of all requesters that it may apply to.
    On the routes of only some, you see its one total if it has no `per`, and theirs if `per` is "requester".
    """
    return await call.services.limit_reports.report(call.caller.name, query.top)


ENDPOINTS = (Endpoint("GET", "/v1/limits", read_limits, LimitsQuery, "reviewer"),)
