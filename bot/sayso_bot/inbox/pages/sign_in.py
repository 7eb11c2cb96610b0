"""Signing in and out. Opening a link only shows a button, so a link preview cannot use it up.

A browser goes on through `/enter` to its secret path; `addresses` says why.
"""

import secrets

from aiohttp import web

from sayso_bot.inbox.addresses import (
    BROWSER_COOKIE,
    FROM_HERE,
    ROOT,
    SERVICES,
    SIGN_IN_COOKIE,
    TICKET_COOKIE,
    WANTED_COOKIE,
    is_browser,
    remembered,
    root_of,
    set_cookie,
    sign_in_cookie_of,
)
from sayso_bot.inbox.page import FORM, Visit, page, see_other
from sayso_bot.inbox.rendering import render
from sayso_gate.model.errors import Forbidden
from sayso_gate.rules.config.sign_on import SIGN_IN_LIFE

routes = web.RouteTableDef()


@routes.get("/sign-in/{token}")
async def offer(http: web.Request) -> web.Response:
    reviewer = await http.app[SERVICES].sign_ins.link_holder(http.match_info["token"])
    return render("sign_in.html", reviewer=reviewer, days=SIGN_IN_LIFE.days, nonce=secrets.token_urlsafe(32))


@routes.post("/sign-in/{token}")
async def accept(http: web.Request) -> web.Response:
    cookie = await http.app[SERVICES].sign_ins.redeem(http.match_info["token"], http[FORM].get("nonce"))
    await forget_earlier(http, cookie)
    return see_other(f"{ROOT}/enter/{cookie}") if is_browser(http) else signed_in_plainly(http, cookie)


async def forget_earlier(http: web.Request, cookie: str) -> None:
    """End the sign-in that a client gives up for `cookie`."""
    sign_ins = http.app[SERVICES].sign_ins
    if (earlier := http.cookies.get(SIGN_IN_COOKIE, "")) != cookie:
        await sign_ins.sign_out(earlier)
    await sign_ins.sign_out(sign_ins.successor_of(http.cookies.get(TICKET_COOKIE, "")))


def signed_in_plainly(http: web.Request, cookie: str) -> web.Response:
    """For a client that is no browser, and so needs no secret path."""
    response = see_other(remembered(http))
    response.del_cookie(WANTED_COOKIE, path=ROOT)
    set_cookie(http, response, SIGN_IN_COOKIE, cookie, SIGN_IN_LIFE, ROOT)
    return response


@routes.get("/enter/{ticket}", allow_head=False)
async def enter(http: web.Request) -> web.Response:
    """Answers once for a ticket. From then on, only the cache of the browser that asked knows where this leads."""
    if http.headers.get("Sec-Fetch-Site", "none") not in FROM_HERE:
        raise Forbidden("wrong_origin", "Another site cannot sign you in.")
    ticket, root = http.match_info["ticket"], f"{ROOT}/~{secrets.token_hex(16)}"
    cookie = await http.app[SERVICES].sign_ins.replace(ticket)
    response = see_other(f"{root}/resume")
    response.set_status(302)  # Chromium caches no 303
    response.headers["Cache-Control"] = f"private, max-age={SIGN_IN_LIFE.total_seconds():.0f}, immutable"
    set_cookie(http, response, TICKET_COOKIE, ticket, SIGN_IN_LIFE, ROOT)
    set_cookie(http, response, BROWSER_COOKIE, cookie, SIGN_IN_LIFE, root)
    response.del_cookie(SIGN_IN_COOKIE, path=ROOT)
    return response


@routes.get("/resume")
async def resume(http: web.Request) -> web.Response:
    """Not a `page`, which would send a browser whose sign-in has ended round again."""
    await http.app[SERVICES].sign_ins.signed_in_as(http.cookies.get(BROWSER_COOKIE, ""))
    return see_other(remembered(http))


@routes.post("/sign-out")
@page
async def leave(visit: Visit) -> web.Response:
    await visit.services.sign_ins.sign_out(visit.cookie)
    response = visit.redirect(ROOT)
    response.del_cookie(sign_in_cookie_of(visit.http), path=root_of(visit.http))
    response.del_cookie(TICKET_COOKIE, path=ROOT)
    return response
