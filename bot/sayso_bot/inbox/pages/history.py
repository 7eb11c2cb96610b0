"""The searchable history of the requests that reached a reviewer."""

from aiohttp import web

from sayso_bot.inbox.page import Visit, page
from sayso_gate.features import search as searching
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import Status

routes = web.RouteTableDef()


@routes.get("/history")
@page
async def history(visit: Visit) -> web.Response:
    text, status, after = (visit.http.query.get(name, "").strip() for name in ("q", "status", "after"))
    found = await searching.search(
        visit.services.database, visit.services.rights, visit.reviewer, text, _statuses(status), after=after or None
    )
    return visit.render(
        "history.html",
        found=found,
        query={"q": text, "status": status.lower()},
        after=after,
        statuses=list(Status),
        longest=searching.LONGEST_TEXT,
    )


def _statuses(chosen: str) -> list[Status]:
    try:
        return [Status(chosen.lower())] if chosen else list(Status)
    except ValueError:
        raise Invalid("bad_status", f"The status is one of: {', '.join(Status)}.") from None
