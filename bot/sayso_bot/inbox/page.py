"""What a page for a signed-in reviewer is built from.

    routes = web.RouteTableDef()

    @routes.get("/example")
    @page
    async def example(visit: Visit) -> web.Response:
        return visit.render("example.html", answer=42)

A form holds `{{ ui.csrf(visit) }}`, and its page ends with `visit.redirect`. A `Refusal` becomes an error page.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from hmac import compare_digest
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from sayso_bot.inbox.addresses import (
    FROM_HERE,
    MOMENT,
    ROOT,
    SERVICES,
    SIGN_IN_COOKIE,
    TICKET_COOKIE,
    WANTED_COOKIE,
    is_opening,
    remember,
    root_of,
    set_cookie,
    sign_in_cookie_of,
)
from sayso_bot.inbox.guards import READING
from sayso_bot.inbox.notices import Answered, Notice, decrypt_notice, encrypt_notice
from sayso_bot.inbox.rendering import render
from sayso_gate.model.errors import Forbidden, Unauthenticated
from sayso_gate.model.halt import Halt
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.rules.config import Caller
from sayso_gate.services import Services

__all__ = ["FORM", "ROOT", "SIGN_IN_COOKIE", "Visit", "page", "see_other"]

FORM = web.RequestKey[Mapping[str, str]]("form")  # of a POST
_NOTICE_COOKIE = "sayso_notice"


@dataclass
class Visit:
    services: Services
    http: web.Request
    reviewer: str
    cookie: str = field(repr=False)
    form: Mapping[str, str] = field(default_factory=dict)  # of a POST
    notice: Notice | None = None  # left by the form before
    halts: Sequence[Halt] = ()  # in effect

    @property
    def caller(self) -> Caller:
        return Caller("reviewer", self.reviewer)

    @property
    def wall_clock(self) -> WallClock:
        return self.services.rights.config.wall_clock(self.reviewer, self.services.clock.now())

    @property
    def csrf(self) -> str:
        return self.services.keys.lookup_hash("csrf", self.cookie).hex()

    def render(self, template: str, /, *, status: int = 200, **values: object) -> web.Response:
        response = render(template, status=status, visit=self, notice=self.notice, **values)
        if self.notice:
            response.del_cookie(_NOTICE_COOKIE, path=root_of(self.http))
        if WANTED_COOKIE in self.http.cookies and is_opening(self.http):
            response.del_cookie(WANTED_COOKIE, path=ROOT)
        return response

    def redirect(self, path: str, notice: str | None = None, about: Answered | None = None) -> web.Response:
        """`notice` is shown once, on the next page."""
        response = see_other(path)
        if notice:
            encrypted = encrypt_notice(self.services, Notice(notice, about), self.csrf)
            set_cookie(self.http, response, _NOTICE_COOKIE, encrypted, MOMENT, root_of(self.http))
        return response


def page(handler: Callable[[Visit], Awaitable[web.Response]]) -> Handler:
    """Admits only a signed-in reviewer, and a POST only with that sign-in's CSRF token."""

    async def serve(http: web.Request) -> web.Response:
        services, cookie = http.app[SERVICES], http.cookies.get(sign_in_cookie_of(http), "")
        try:
            visit = Visit(services, http, await services.sign_ins.signed_in_as(cookie), cookie)
        except Unauthenticated:
            if is_opening(http) and (ticket := http.cookies.get(TICKET_COOKIE)):
                return _to_secret_path(http, ticket)
            raise
        if is_opening(http) and root_of(http) == ROOT:  # with a cookie that the host's other ports get too
            return _to_secret_path(http, cookie)
        if http.method not in READING:
            visit.form = http[FORM]
            if not compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
                raise Forbidden("bad_form", "This form is out of date, so nothing was done. Reload its page.")
        elif encrypted := http.cookies.get(_NOTICE_COOKIE):
            visit.notice = await decrypt_notice(services, encrypted, visit.csrf)
        if services.epochs.halted:
            visit.halts = await services.halts.in_effect()
        return await handler(visit)

    return serve


def see_other(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def _to_secret_path(http: web.Request, ticket: str) -> web.Response:
    entrance = f"{ROOT}/enter/{quote(ticket, safe='', errors='replace')}"
    if http.headers.get("Sec-Fetch-Site") in FROM_HERE:
        response = see_other(entrance)
    else:  # Browsers keep a separate cache for what another site links to, so a page of ours takes the next step.
        response = render("entering.html", entrance=entrance)
    remember(http, response, http.raw_path.removeprefix(root_of(http)))
    return response
