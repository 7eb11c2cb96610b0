"""Mounts the inbox on the gate's server, and turns every failure into a page."""

import pkgutil
from importlib import import_module
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from sayso_bot.inbox import failures, guards, pages
from sayso_bot.inbox.addresses import ROOT, SECRET_STEP, SERVICES, keep_below, root_of
from sayso_bot.inbox.page import FORM
from sayso_gate.api.app import preload_keyless
from sayso_gate.model.errors import Malformed
from sayso_gate.services import Services


def mount_inbox(server: web.Application, services: Services) -> None:
    inbox = web.Application(middlewares=[_below_own_root, failures.as_pages, preload_keyless, _guarded])
    inbox[SERVICES] = services
    inbox.on_response_prepare.append(guards.add_headers)
    for module in pkgutil.iter_modules(pages.__path__):
        for route in import_module(f"{pages.__name__}.{module.name}").routes:
            inbox.add_routes(
                web.route(route.method, step + route.path, route.handler, **route.kwargs) for step in ("", SECRET_STEP)
            )
    inbox.router.add_static("/static", Path(__file__).with_name("static"))
    server.add_subapp(ROOT, inbox)
    server.router.add_get("/", _to_inbox)


async def _to_inbox(http: web.Request) -> web.Response:
    raise web.HTTPSeeOther(ROOT)


@web.middleware
async def _below_own_root(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    keep_below(root_of(request), response)
    return response


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    services = request.app[SERVICES]
    try:
        await services.epochs.confirm()
    finally:  # Even with the database down, another site is refused, and what was typed here is kept.
        guards.require_own_site(request, services.rights.config)
        if request.match_info.route.method == "POST":
            request[FORM] = await _read_form(request)
    return await handler(request)


async def _read_form(http: web.Request) -> dict[str, str]:
    try:
        fields = await http.post()
    except (ValueError, LookupError, web.RequestPayloadError):
        raise Malformed("bad_body", "The form is cut short or badly encoded.") from None
    # Browsers send every line break as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in fields.items() if isinstance(value, str)}
