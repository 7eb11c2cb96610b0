"""The requests that wait for an answer, and the small question by which an open page keeps up with them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web

from sayso_bot.inbox import queue
from sayso_bot.inbox.lists import Paging
from sayso_bot.inbox.page import Visit, page
from sayso_bot.inbox.rendering import render
from sayso_gate.model.request import Request
from sayso_gate.model.view import RequestView
from sayso_storage.requests import search as request_search
from sayso_storage.requests.queues import Queue

PAGE_SIZE = 50
MOST_UNKNOWN = 10  # calls of unknown outcome, above the list
MOST_CHOICES = 50  # in a filter's menu

routes = web.RouteTableDef()


class Row(NamedTuple):
    view: RequestView
    risky: bool
    place: str


@routes.get("")
@routes.get("/")
@page
async def pending(visit: Visit) -> web.Response:
    unknown = await visit.services.queue.of_unknown_outcome(visit.reviewer, MOST_UNKNOWN + 1)
    views = [visit.services.rights.short(request) for request in unknown[:MOST_UNKNOWN]]
    return visit.render(
        "pending.html",
        status=200,
        unknown=views,
        more_unknown=len(unknown) > len(views),
        **await _listing(visit, await _mark(visit)),
    )


@routes.get("/live")
@page
async def live(visit: Visit) -> web.Response:
    """The list again, unless nothing has happened since the mark that the page has `seen`."""
    mark = await _mark(visit)
    if visit.http.query.get("seen") == mark:
        return web.Response(status=204)
    return render("pending_list.html", status=200, visit=visit, **await _listing(visit, mark))


async def _mark(visit: Visit) -> str:
    """Changes with any request on any replica, the policy and the halts, and each minute, for the time left."""
    services = visit.services
    now, *changes = await request_search.poll(services.database)
    in_force = [services.rights.config.policy_hash, *map(str, visit.halts)]
    return services.keys.lookup_hash("live", changes, in_force, now.timestamp() // 60).hex()


async def _listing(visit: Visit, mark: str) -> dict[str, object]:
    services, paging = visit.services, queue.paging_of(visit)
    found = await services.queue.page(visit.reviewer, queue.filters_of(paging), PAGE_SIZE, queue.place_of(paging))
    # An open page keeps its rows, so it also asks after those that others have pushed off it.
    displaced = set(visit.http.query.get("shown", "").split(",")[:PAGE_SIZE]) - {each.id for each in found.requests}
    return {
        "paging": paging,
        "rows": _rows(visit, found.requests),
        "displaced": _rows(visit, await services.queue.still_waiting(visit.reviewer, displaced)),
        "next": found.next and queue.cursor(found.next),
        "count": found.fitting,
        "total": sum(each.waiting for each in found.queues),
        "risky": sum(each.waiting for each in found.queues if each.risky),
        "choices": {name: _choices(found.queues, paging, name) for name in ("requester", "tool", "route")},
        "query": queue.address(paging, "").removeprefix(paging.path),
        "live": Paging(f"{paging.path}/live", {**paging.filters, "seen": mark}, None).address(paging.after),
        "now": services.clock.now(),
    }


def _rows(visit: Visit, requests: Sequence[Request]) -> list[Row]:
    return [Row(visit.services.rights.short(request), request.risky, queue.cursor(request)) for request in requests]


def _choices(queues: Sequence[Queue], paging: Paging, name: str) -> list[tuple[str, int]]:
    """A filter's commonest values and the chosen one, each with how many requests have it."""
    counts = Counter[str]()
    for each in queues:
        counts[getattr(each, name)] += each.waiting
    values = {value for value, _ in counts.most_common(MOST_CHOICES)} | {paging.filters[name]}
    return [(value, counts[value]) for value in sorted(values) if value]
