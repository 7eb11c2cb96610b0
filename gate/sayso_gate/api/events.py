"""The route /v1/events."""

from typing import Annotated

from msgspec import Meta

from sayso_gate.api.endpoint import ApiCall, Endpoint
from sayso_gate.api.models import LONGEST_WAIT_SECONDS, Body
from sayso_gate.features.audit.feed import LONGEST_PAGE, EventPage


class EventsQuery(Body, frozen=True):
    after: Annotated[int, Meta(ge=0, description="The `next` of the page before, or an event's `position`.")] = 0
    limit: Annotated[int, Meta(ge=1, le=LONGEST_PAGE)] = 100
    wait: Annotated[float, Meta(ge=0, description="Seconds to wait for an event, if there is none yet.")] = 0


async def list_events(call: ApiCall, query: EventsQuery) -> EventPage:
    """List sealed events in the chain's order, as `sayso audit export` writes them."""
    return await call.services.feed.wait(call.caller, query.after, query.limit, min(query.wait, LONGEST_WAIT_SECONDS))


ENDPOINTS = (Endpoint("GET", "/v1/events", list_events, EventsQuery, "auditor", conflicts=True),)
