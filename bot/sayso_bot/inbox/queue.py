"""A reviewer's way through the queue. The filters and their place in it travel in each page's query string."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sayso_bot.inbox.lists import Paging
from sayso_bot.inbox.page import ROOT, Visit
from sayso_gate.features.queue import Filters
from sayso_gate.model.errors import Malformed
from sayso_gate.model.request import REQUEST_ID, Request, Status
from sayso_storage.requests.queues import Place

_CURSOR = re.compile(rf"([0-9]{{1,17}})-({REQUEST_ID.pattern})")
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def paging_of(visit: Visit) -> Paging:
    return Paging.read(ROOT, visit.http.query, "risk", "requester", "tool", "route")


def checked_paging(visit: Visit) -> Paging:
    """For a form: a bad address is refused now, and not once the answer has counted."""
    paging = paging_of(visit)
    filters_of(paging)
    place_of(paging)
    return paging


def filters_of(paging: Paging) -> Filters:
    names = dict(paging.filters)
    risk = names.pop("risk").lower()
    if risk not in ("", "high"):
        raise Malformed("bad_filter", "The filter `risk` can only be `high`.")
    return Filters(risky=bool(risk), **names)


def place_of(paging: Paging) -> Place | None:
    if paging.after is None:
        return None
    if not (parts := _CURSOR.fullmatch(paging.after)):
        raise Malformed("bad_cursor", "This address does not name a page of the list.")
    return Place(_EPOCH + int(parts[1]) * _MICROSECOND, parts[2])


def cursor(place: Place | Request) -> str:
    """Cursors sort as text in the order of the queue."""
    assert place.due_at  # a pending request always has a deadline
    return f"{(place.due_at - _EPOCH) // _MICROSECOND:017}-{place.id}"


def address(paging: Paging, path: str) -> str:
    """Another page of the inbox, with the same filters and place."""
    return replace(paging, path=ROOT + path).address(paging.after)


async def next_address(visit: Visit, current: Request) -> str:
    """Of the most urgent request that this reviewer can answer, or of the list if `current` was the last.

    One that is left pending is passed over, with all before it, until the end of the queue is reached.
    """
    paging = paging_of(visit)
    passed = cursor(current) if current.status is Status.PENDING else paging.after
    for after in dict.fromkeys((passed, None)):
        onward = replace(paging, after=after)
        found = await visit.services.queue.first_answerable(visit.reviewer, filters_of(onward), place_of(onward))
        if found and found.id != current.id:
            return address(onward, f"/batches/{found.batch}" if found.batch else f"/requests/{found.id}")
    return paging.address()
