"""Signing in and out. Opening a link only shows a button, so a link preview cannot use it up."""

from aiohttp import web

from sayso_bot.inbox.page import ROOT, SERVICES, SIGN_IN_COOKIE, Visit, page, see_other, set_cookie
from sayso_bot.inbox.rendering import render
from sayso_gate.features.people import sign_in

routes = web.RouteTableDef()


@routes.get("/sign-in/{token}")
async def offer(http: web.Request) -> web.Response:
    reviewer = await http.app[SERVICES].sign_ins.link_holder(http.match_info["token"])
    return render("sign_in.html", reviewer=reviewer, days=sign_in.SIGN_IN_LIFE.days)


@routes.post("/sign-in/{token}")
async def enter(http: web.Request) -> web.Response:
    services, response = http.app[SERVICES], see_other(ROOT)
    cookie = await services.sign_ins.redeem(http.match_info["token"])
    await services.sign_ins.sign_out(http.cookies.get(SIGN_IN_COOKIE, ""))  # the one that this browser now forgets
    set_cookie(response, services, SIGN_IN_COOKIE, cookie, sign_in.SIGN_IN_LIFE)
    return response


@routes.post("/sign-out")
@page
async def leave(visit: Visit) -> web.Response:
    await visit.services.sign_ins.sign_out(visit.cookie)
    response = visit.redirect(ROOT)
    response.del_cookie(SIGN_IN_COOKIE, path=ROOT)
    return response
