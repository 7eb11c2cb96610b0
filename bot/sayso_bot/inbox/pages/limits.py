"""What is used of the limits on the reviewer's routes."""

from aiohttp import web

from sayso_bot.channels.cards import limits as words
from sayso_bot.inbox.page import Visit, page
from sayso_gate.features.limits.report import HELD_NOTICE
from sayso_gate.model.amounts import plain_digits

routes = web.RouteTableDef()


@routes.get("/limits")
@page
async def limits(visit: Visit) -> web.Response:
    report = await visit.services.limit_reports.report(visit.reviewer)
    return visit.render("limits.html", report=report, words=words, digits=plain_digits, held_notice=HELD_NOTICE)
