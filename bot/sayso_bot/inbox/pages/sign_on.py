"""The way to the single sign-on provider, and back. It begins with a link, since our forms may lead nowhere else."""

import re
import secrets

from aiohttp import web

from sayso_bot.inbox.addresses import ROOT, SERVICES, is_browser, set_cookie
from sayso_bot.inbox.page import see_other
from sayso_bot.inbox.pages.sign_in import forget_earlier, signed_in_plainly
from sayso_bot.inbox.rendering import render
from sayso_gate.features.people.sign_on import ATTEMPT_LIFE

routes = web.RouteTableDef()

_SEED_COOKIE = "sayso_sign_on"
_SEED_PATH = f"{ROOT}/sign-on"


@routes.get("/sign-on", allow_head=False)
async def begin(http: web.Request) -> web.Response:
    held = http.cookies.get(_SEED_COOKIE, "")  # kept, so that an attempt in another tab stays good
    seed = held if re.fullmatch(r"[0-9a-f]{64}", held) else secrets.token_hex(32)
    response = see_other(await http.app[SERVICES].sign_on.begin(seed))
    set_cookie(http, response, _SEED_COOKIE, seed, ATTEMPT_LIFE, _SEED_PATH)
    return response


@routes.get("/sign-on/callback", allow_head=False)
async def finish(http: web.Request) -> web.Response:
    cookie = await http.app[SERVICES].sign_on.finish(http.cookies.get(_SEED_COOKIE, ""), http.query)
    await forget_earlier(http, cookie)
    if is_browser(http):  # It comes from another site, so only a page of ours can lead it to `/enter`.
        response = render("entering.html", entrance=f"{ROOT}/enter/{cookie}")
    else:
        response = signed_in_plainly(http, cookie)
    response.del_cookie(_SEED_COOKIE, path=_SEED_PATH)
    return response
