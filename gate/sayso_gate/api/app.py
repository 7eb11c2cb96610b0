"""Puts the routes together, and turns every failure into an RFC 9457 problem."""

import logging
import traceback
from collections.abc import Awaitable
from functools import cache, partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from sayso_gate.api import (
    agents,
    batches,
    body,
    descriptions,
    events,
    halts,
    hooks,
    learning,
    limits,
    openapi,
    questions,
    requests,
    stats,
    tools,
)
from sayso_gate.api.body import preload
from sayso_gate.api.endpoint import OF_PROBLEM, Endpoint, json_response
from sayso_gate.api.mcp.server import MCP_PATH, McpServer
from sayso_gate.api.metrics import Metrics
from sayso_gate.api.models import Problem
from sayso_gate.api.probes import PROBES, Probe
from sayso_gate.engine.log_context import task_is_about
from sayso_gate.model.errors import KeyReused, Refusal
from sayso_gate.model.json import Json
from sayso_gate.services import Services
from sayso_storage.db.errors import CannotWrite, DatabaseUnavailable

ENDPOINTS = (
    requests.ENDPOINTS
    + questions.ENDPOINTS
    + batches.ENDPOINTS
    + hooks.ENDPOINTS
    + learning.ENDPOINTS
    + limits.ENDPOINTS
    + stats.ENDPOINTS
    + agents.ENDPOINTS
    + halts.ENDPOINTS
    + tools.ENDPOINTS
    + events.ENDPOINTS
)

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


def build_app(services: Services) -> web.Application:
    async def describe(http: web.Request) -> web.Response:
        return json_response(_description())

    app = web.Application(middlewares=[_problems, preload_keyless], client_max_size=body.MAX_KEYLESS_BODY_BYTES)
    app[body.KEYED_BUDGET] = body.MemoryBudget(body.KEYED_BUDGET_BYTES)
    app[body.KEYLESS_BUDGET] = body.MemoryBudget(body.KEYLESS_BUDGET_BYTES)
    app.router.add_get("/openapi.json", describe)
    app.router.add_get("/metrics", Metrics(services).serve)
    app.router.add_post(MCP_PATH, McpServer(services).serve)
    for probe in PROBES:
        app.router.add_get(probe.path, partial(Probe.serve, probe, services))
    for endpoint in ENDPOINTS:
        app.router.add_route(endpoint.method, endpoint.path, partial(Endpoint.serve, endpoint, services))
    return app


@cache
def _description() -> Json:
    return descriptions.describe(openapi.document(ENDPOINTS, PROBES))


@web.middleware
async def _problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    task_is_about(request.match_info.get("id"))  # aiohttp gives each call a task of its own
    try:
        return await handler(request)
    except KeyReused as refusal:
        return _problem(refusal.status, refusal.code, str(refusal), refusal.earlier)
    except Refusal as refusal:
        return _problem(refusal.status, refusal.code, str(refusal))
    except CannotWrite as cause:
        return _problem(503, "unavailable", f"The gate can store nothing, because {cause}. Repeat the call later.")
    except DatabaseUnavailable:
        return _problem(503, "unavailable", "The gate cannot reach its database. Repeat the call.")
    except web.HTTPError as error:
        response = _problem(error.status, HTTPStatus(error.status).name.lower(), f"{error.reason}.")
        response.headers.update({name: value for name, value in error.headers.items() if name == "Allow"})
        return response
    except web.RequestPayloadError:
        return _problem(400, "bad_body", "The body is cut short or badly encoded.")
    except web.HTTPException:  # a redirect
        raise
    except Exception as error:
        # Only its type and place are logged: its text could quote an argument.
        stack = "".join(traceback.format_tb(error.__traceback__))
        log.error("a call failed with %s\n%s", type(error).__name__, stack)
        return _problem(500, "internal_error", "The gate failed. Its log says where.")


@web.middleware
def preload_keyless(request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
    """Forms and webhooks. The API reads its own bodies once it has checked the key, and no other body is read.

    A mounted application lists this among its own middlewares, so that it can word the refusal.
    """
    route = request.match_info.route
    is_keyed = getattr(route.handler, "func", None) is Endpoint.serve or request.path == MCP_PATH
    if is_keyed or route.method != "POST" or request.match_info.apps[-1] is not request.app:
        return handler(request)
    return _preloaded(request, handler)


async def _preloaded(request: web.Request, handler: Handler) -> web.StreamResponse:
    with body.Reservation(request.config_dict[body.KEYLESS_BUDGET]) as reservation:
        await preload(request, reservation)
        return await handler(request)


def _problem(status: int, code: str, detail: str, earlier: str | None = None) -> web.Response:
    problem = Problem("about:blank", HTTPStatus(status).phrase, status, detail, code, earlier)
    return json_response(problem, status, OF_PROBLEM | _HEADERS.get(status, {}))
