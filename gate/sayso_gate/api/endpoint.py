"""What all routes share: who is calling, in which order a call is refused, and how it is answered."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NoReturn

import msgspec
from aiohttp import web

from sayso.traceparent import TRACEPARENT
from sayso_gate.api.body import KEYED_BUDGET, Reservation, as_model, read_json
from sayso_gate.model.errors import Forbidden, Invalid, Malformed, Unauthenticated
from sayso_gate.model.lifecycle import Move, require
from sayso_gate.model.request import Request
from sayso_gate.model.view import RequestView, ShortRequest
from sayso_gate.rules.config import Caller
from sayso_gate.rules.config.callers import Role
from sayso_gate.rules.transitions.decide import require_entitled
from sayso_gate.services import Services

_MINIMAL = re.compile(r'(?:^|,)\s*return\s*=\s*"?minimal"?\s*(?:[,;]|$)', re.IGNORECASE)  # RFC 7240

# Never to be cached: an answer may hold an action, a receipt or a credential.
_OF_JSON = {"Content-Type": "application/json", "Cache-Control": "no-store"}
_OF_SHORT_JSON = _OF_JSON | {"Preference-Applied": "return=minimal"}
OF_PROBLEM = _OF_JSON | {"Content-Type": "application/problem+json"}


@dataclass(slots=True)
class ApiCall:
    services: Services
    caller: Caller
    http: web.Request
    is_minimal: bool = False  # whether the caller prefers a short answer, and the route has one
    status: int = 200

    @property
    def id(self) -> str:
        return self.http.match_info["id"]

    @property
    def traceparent(self) -> str | None:
        return self.services.tracing.parent_among(self.http.headers.get(TRACEPARENT))

    async def view(self, request: Request) -> RequestView:
        return await self.services.reader.view_for(self.caller, request)

    async def minimal_view(self, request: Request) -> ShortRequest:
        return await self.services.reader.minimal_view_for(self.caller, request)

    def preferred_view(self, request: Request) -> Awaitable[RequestView | ShortRequest]:
        return self.minimal_view(request) if self.is_minimal else self.view(request)


@dataclass(frozen=True)
class Endpoint:
    """A route. Its handler takes the call and then, if there is one, `takes`: a GET's query or a POST's body."""

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., Awaitable[object]]
    takes: type | None = None
    role: Role | None = None  # none: a requester or a reviewer
    move: Move | None = None  # what the request must be able to do, whatever the body says
    creates: bool = False  # it answers 201, or 200 to a repeated Idempotency-Key
    looks_up: bool = False  # its body names something that may not exist
    conflicts: bool = False  # it may answer 409, although it changes no existing request
    shortens: bool = False  # it heeds `Prefer: return=minimal`

    @cached_property
    def roles(self) -> tuple[Role, ...]:
        """Any other is refused, so a new role can do nothing until a route names it."""
        return (self.role,) if self.role else ("requester", "reviewer")

    @cached_property
    def checks_epoch(self) -> bool:
        """Whether its commit does, or the read that ends its wait. That saves asking for the epoch first."""
        return self.path.startswith("/v1/requests") if self.method == "POST" else self.path == "/v1/requests/{id}"

    async def serve(self, services: Services, http: web.Request) -> web.Response:
        is_minimal = self.shortens and any(map(_MINIMAL.search, http.headers.getall("Prefer", ())))
        call = ApiCall(services, await authenticate(services, http, checks_epoch=self.checks_epoch), http, is_minimal)
        if call.caller.role not in self.roles:
            await self._refuse_role(call)
        if self.method == "GET":  # it may wait for long, so it holds nothing that it can do without
            answer = await self.handler(call, *await self._read(call))
            services.rights.config.require(call.caller)
        else:
            with Reservation(http.app[KEYED_BUDGET]) as reservation:
                answer = await self.handler(call, *await self._read(call, reservation))
        return json_response(answer, call.status, _OF_SHORT_JSON if is_minimal else _OF_JSON)

    async def _refuse_role(self, call: ApiCall) -> NoReturn:
        caller = call.caller
        if caller.role != "auditor":  # who is told the same whether or not the request exists
            await _require_visible(call)
        refusal = wrong_role(self.roles, caller)
        if self.role == "reviewer":
            who: dict[str, str] = {caller.role: caller.name}
            await call.services.refusals.record(call.http.match_info.get("id"), refusal, **who, channel="api")
        raise refusal

    async def _raise_earlier_refusal(self, call: ApiCall) -> None:
        """404, 403 and 409 come before 422. With a valid body, the transition itself checks them."""
        if self.role != "reviewer":
            await _require_visible(call)
        if self.move:
            request = await call.services.requests.load(call.id)
            if self.role == "reviewer":
                require_entitled(call.services.rights.context(), request, call.caller.name)
            require(request, self.move)

    async def _read(self, call: ApiCall, reservation: Reservation | None = None) -> tuple[object, ...]:
        """The body, within `reservation`, or without one the query."""
        if self.takes is None:
            return ()
        try:
            if reservation is None:
                query = {name: value for name, value in call.http.query.items() if value}
                return (as_model(query, self.takes, strict=False),)
            return (as_model(await read_json(call.http, reservation), self.takes),)
        except Malformed:
            await _require_visible(call)
            raise
        except Invalid:
            await self._raise_earlier_refusal(call)
            raise


async def authenticate(services: Services, http: web.Request, *, checks_epoch: bool = False) -> Caller:
    scheme, _, key = http.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        caller = services.rights.config.caller(key.strip())
        # A key that is unknown here may be a new one, which another replica has just put in force.
        if caller is None or services.epochs.outdated or not checks_epoch:
            await services.epochs.confirm()
            caller = services.rights.config.caller(key.strip())
        if caller:
            return caller
    raise Unauthenticated("bad_key", "The key is missing or unknown. Send it as `Authorization: Bearer KEY`.")


def whose(*roles: Role) -> str:
    return " or ".join(f"an {role}'s" if role == "auditor" else f"a {role}'s" for role in roles)


def wrong_role(needed: tuple[Role, ...], caller: Caller) -> Forbidden:
    return Forbidden("wrong_role", f"This needs {whose(*needed)} key, and yours is {whose(caller.role)}.")


def json_response(value: object, status: int = 200, headers: Mapping[str, str] = _OF_JSON) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, headers=headers)


async def _require_visible(call: ApiCall) -> None:
    """404 comes first, so that no other refusal gives away that a request exists."""
    if "id" in call.http.match_info and call.http.path.startswith("/v1/batches/"):
        await call.services.batches.read(call.caller, call.id)
    elif "id" in call.http.match_info:
        await call.services.reader.read(call.caller, call.id)
