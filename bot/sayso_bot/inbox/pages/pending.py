"""The requests that wait for an answer, and the small question by which an open page keeps up with them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web
from msgspec.structs import replace

from sayso_bot.channels.cards.standing_out import counted, dangers_among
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
    batch: str | None = None  # what waits in it, if the row stands for one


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
    displaced = set(visit.http.query.get("shown", "").split(",")[:PAGE_SIZE])
    displaced -= {each.batch or each.id for each in found.requests}
    return {
        "paging": paging,
        "rows": await _rows(visit, found.requests),
        "displaced": await _rows(visit, await services.queue.still_listed(visit.reviewer, displaced)),
        "next": found.next and queue.cursor(found.next),
        "count": found.fitting,
        "total": sum(each.waiting for each in found.queues),
        "risky": sum(each.waiting for each in found.queues if each.risky),
        "choices": {name: _choices(found.queues, paging, name) for name in ("requester", "tool", "route")},
        "query": queue.address(paging, "").removeprefix(paging.path),
        "live": Paging(f"{paging.path}/live", {**paging.filters, "seen": mark}, None).address(paging.after),
        "now": services.clock.now(),
    }


async def _rows(visit: Visit, requests: Sequence[Request]) -> list[Row]:
    return [await _row(visit, request) for request in requests]


async def _row(visit: Visit, request: Request) -> Row:
    view = visit.services.rights.short(request)
    if not request.batch:
        return Row(view, request.risky, queue.cursor(request))
    waiting = await visit.services.queue.waiting_with(visit.reviewer, request)
    items = [visit.services.rights.short(item) for item in waiting]
    joint = replace(
        view,
        dangers=dangers_among(items),
        release=tuple(name for item in items for name in item.release),
        approvals=[name for name in view.approvals if all(name in item.approvals for item in items)],
        waiting_for=[name for item in items for name in item.waiting_for],
    )
    return Row(joint, any(item.risky for item in waiting), queue.cursor(request), counted(items))


def _choices(queues: Sequence[Queue], paging: Paging, name: str) -> list[tuple[str, int]]:
    """A filter's commonest values and the chosen one, each with how many requests have it."""
    counts = Counter[str]()
    for each in queues:
        counts[getattr(each, name)] += each.waiting
    values = {value for value, _ in counts.most_common(MOST_CHOICES)} | {paging.filters[name]}
    return [(value, counts[value]) for value in sorted(values) if value]
