"""Mounts the inbox on the gate's server, and turns every failure into a page."""

import logging
import pkgutil
import traceback
from http import HTTPStatus
from importlib import import_module
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from sayso_bot.inbox import guards, pages
from sayso_bot.inbox.addresses import ROOT, SECRET_STEP, SERVICES, keep_below, root_of
from sayso_bot.inbox.rendering import render
from sayso_gate.api.app import preload_keyless
from sayso_gate.model.errors import Refusal
from sayso_gate.services import Services
from sayso_storage.db.errors import CannotWrite, DatabaseUnavailable

log = logging.getLogger(__name__)


def mount_inbox(server: web.Application, services: Services) -> None:
    inbox = web.Application(middlewares=[_below_own_root, _guarded, preload_keyless])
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
    try:
        await request.app[SERVICES].epochs.confirm()
        guards.require_own_site(request, request.app[SERVICES].rights.config)
        return await handler(request)
    except Refusal as refusal:
        return _error_page(refusal.status, str(refusal))
    except CannotWrite as cause:
        return _error_page(503, f"Sayso can store nothing, because {cause}. An answer may not have counted.")
    except DatabaseUnavailable:
        return _error_page(503, "Sayso cannot reach its database, so an answer may not have counted. Try again soon.")
    except web.HTTPError as error:
        return _error_page(error.status, f"{HTTPStatus(error.status).description}.")
    except web.HTTPException:  # a redirect
        raise
    except Exception as error:
        # Only its type and place are logged: its text could quote an argument.
        log.error("a page failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return _error_page(500, "The gate failed. Its log says where.")


def _error_page(status: int, detail: str) -> web.Response:
    template = "signed_out.html" if status == HTTPStatus.UNAUTHORIZED else "error.html"
    return render(template, status=status, title=HTTPStatus(status).phrase.capitalize(), detail=detail)
