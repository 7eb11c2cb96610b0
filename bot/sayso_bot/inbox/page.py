"""What a page for a signed-in reviewer is built from.

    routes = web.RouteTableDef()

    @routes.get("/example")
    @page
    async def example(visit: Visit) -> web.Response:
        return visit.render("example.html", answer=42)

A form holds `{{ ui.csrf(visit) }}`, and its page ends with `visit.redirect`. A `Refusal` becomes an error page.
"""

from collections.abc import Awaitable, Callable, Mapping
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
    is_browser,
    root_of,
    set_cookie,
    sign_in_cookie_of,
)
from sayso_bot.inbox.guards import READING
from sayso_bot.inbox.rendering import render
from sayso_gate.model.errors import Forbidden, Malformed, Unauthenticated
from sayso_gate.rules.config import Caller
from sayso_gate.services import Services

__all__ = ["ROOT", "SIGN_IN_COOKIE", "Visit", "page", "see_other"]

_NOTICE_COOKIE = "sayso_notice"
_LONGEST_NOTICE = 400  # characters, so that it fits a cookie


@dataclass
class Visit:
    services: Services
    http: web.Request
    reviewer: str
    cookie: str = field(repr=False)
    form: Mapping[str, str] = field(default_factory=dict)  # of a POST

    @property
    def caller(self) -> Caller:
        return Caller("reviewer", self.reviewer)

    @property
    def csrf(self) -> str:
        return self.services.keys.lookup_hash("csrf", self.cookie).hex()

    def render(self, template: str, /, *, status: int = 200, **values: object) -> web.Response:
        notice = self._notice()
        response = render(template, status=status, visit=self, notice=notice, **values)
        if notice:
            response.del_cookie(_NOTICE_COOKIE, path=root_of(self.http))
        return response

    def redirect(self, path: str, notice: str | None = None) -> web.Response:
        """`notice` is shown once, on the next page. It travels sealed, so no link can put words there."""
        response = see_other(path)
        if notice:
            sealed = self.services.keys.cipher.encrypt(notice[:_LONGEST_NOTICE].encode(), self.csrf)
            set_cookie(self.http, response, _NOTICE_COOKIE, sealed.hex(), MOMENT, root_of(self.http))
        return response

    def _notice(self) -> str | None:
        try:
            opened = self.services.keys.cipher.decrypt(bytes.fromhex(self.http.cookies[_NOTICE_COOKIE]), self.csrf)
        except (KeyError, ValueError):
            return None
        return opened.decode() if opened else None


def page(handler: Callable[[Visit], Awaitable[web.Response]]) -> Handler:
    """Admits only a signed-in reviewer, and a POST only with that sign-in's CSRF token."""

    async def serve(http: web.Request) -> web.Response:
        services, cookie = http.app[SERVICES], http.cookies.get(sign_in_cookie_of(http), "")
        is_opening = http.method == "GET" and is_browser(http) and "text/html" in http.headers.get("Accept", "")
        try:
            visit = Visit(services, http, await services.sign_ins.signed_in_as(cookie), cookie)
        except Unauthenticated:
            if is_opening and (ticket := http.cookies.get(TICKET_COOKIE)):
                return _to_secret_path(http, ticket)
            raise
        if is_opening and root_of(http) == ROOT:  # with a cookie that the host's other ports get too
            return _to_secret_path(http, cookie)
        if http.method not in READING:
            visit.form = await _read_form(http)
            if not compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
                raise Forbidden("bad_form", "This form is out of date, so nothing was done. Reload its page.")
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
    set_cookie(http, response, WANTED_COOKIE, http.raw_path.removeprefix(root_of(http)), MOMENT, ROOT)
    return response


async def _read_form(http: web.Request) -> dict[str, str]:
    try:
        fields = await http.post()
    except (ValueError, LookupError, web.RequestPayloadError):
        raise Malformed("bad_body", "The form is cut short or badly encoded.") from None
    # Browsers send every line break as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in fields.items() if isinstance(value, str)}
