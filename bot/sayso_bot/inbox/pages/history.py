"""The searchable history of the requests that reached a reviewer."""

from aiohttp import web

from sayso_bot.inbox.lists import Paging
from sayso_bot.inbox.milestones import milestones
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_gate.features import search as searching
from sayso_gate.model.errors import Invalid
from sayso_gate.model.request import Status

routes = web.RouteTableDef()


@routes.get("/history")
@page
async def history(visit: Visit) -> web.Response:
    paging = Paging.read(f"{ROOT}/history", visit.http.query, "q", "status")
    text, statuses = paging.filters["q"], _statuses(paging.filters["status"])
    found = await visit.services.history.search(visit.reviewer, text, statuses, after=paging.after)
    return visit.render(
        "history.html",
        rows=[
            (visit.services.rights.short(one), milestones(one, course), one.is_erased) for one, course in found.items
        ],
        next=found.next,
        paging=paging,
        statuses=list(Status),
        longest=searching.LONGEST_TEXT,
    )


def _statuses(chosen: str) -> list[Status]:
    try:
        return list(searching.meant_by(Status(chosen.lower()))) if chosen else list(Status)
    except ValueError:
        raise Invalid("bad_status", f"The status is one of: {', '.join(Status)}.") from None
