"""Halting requesters, and resuming them. The banner on every page is in `base.html`."""

from aiohttp import web

from sayso_bot.channels.cards.halts import HALT_EFFECT, resumed
from sayso_bot.inbox.page import ROOT, Visit, page
from sayso_gate.features.halts.halts import LONGEST_REASON

routes = web.RouteTableDef()


@routes.get("/halt")
@page
async def ask_what_to_halt(visit: Visit) -> web.Response:
    requesters = sorted(visit.services.rights.config.requesters)
    return visit.render("halt.html", status=200, requesters=requesters, longest_reason=LONGEST_REASON)


@routes.post("/halt")
@page
async def halt(visit: Visit) -> web.Response:
    requester, reason = visit.form.get("requester") or None, visit.form.get("reason")
    await visit.services.halts.halt(requester, reason, reviewer=visit.reviewer, channel="inbox")
    return visit.redirect(ROOT, HALT_EFFECT)


@routes.post("/resume")
@page
async def resume(visit: Visit) -> web.Response:
    requester = visit.form.get("requester") or None
    standing = await visit.services.halts.resume(requester, reviewer=visit.reviewer, channel="inbox")
    return visit.redirect(ROOT, f"{resumed(standing.lifted)}.")
