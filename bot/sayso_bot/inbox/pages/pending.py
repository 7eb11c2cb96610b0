"""The requests that wait for an answer, and the small question by which an open page keeps up with them."""

from aiohttp import web

from sayso_bot.inbox.page import Visit, page
from sayso_bot.inbox.rendering import render
from sayso_gate.model.errors import Malformed
from sayso_gate.model.request import REQUEST_ID, Status
from sayso_storage.requests import search as request_search

PAGE_SIZE = 50

routes = web.RouteTableDef()


@routes.get("")
@routes.get("/")
@page
async def pending(visit: Visit) -> web.Response:
    return visit.render("pending.html", status=200, **await _listing(visit, await _mark(visit)))


@routes.get("/live")
@page
async def live(visit: Visit) -> web.Response:
    """The list again, unless nothing has happened since the mark that the page has `seen`."""
    mark = await _mark(visit)
    if visit.http.query.get("seen") == mark:
        return web.Response(status=204)
    return render("pending_list.html", status=200, visit=visit, **await _listing(visit, mark))


async def _mark(visit: Visit) -> str:
    """Changes with any request on any replica, with the policy, and each minute, as the list tells the time left."""
    services = visit.services
    now, *changes = await request_search.poll(services.database)
    return services.keys.lookup_hash("live", changes, services.rights.config.policy_hash, now.timestamp() // 60).hex()


async def _listing(visit: Visit, mark: str) -> dict[str, object]:
    after = visit.http.query.get("after") or None
    if after and not REQUEST_ID.fullmatch(after):
        raise Malformed("bad_cursor", "This address does not name a page of the list.")
    requests, older = await visit.services.reader.page(visit.caller, [Status.PENDING], PAGE_SIZE, after)
    views = [visit.services.rights.short(request) for request in requests]
    return {"views": views, "after": after, "older": older, "mark": mark, "now": visit.services.clock.now()}
